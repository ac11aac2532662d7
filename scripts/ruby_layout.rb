# Usage: RUBY scripts/ruby_layout.rb
# Prints the row of src/runtime/ruby/layouts.c for the Ruby that runs it. Ruby installs no header of
# its VM after 3.2, and its builds have no debug information for it. So this looks at objects whose
# contents it knows, in its own memory, and stops if a field is not where exactly one would be.
require "objspace"

GC.disable
MEMORY = File.open("/proc/self/mem", "rb")
SERIES = RUBY_VERSION[/\d+\.\d+/]

def bytes(address, size)
  MEMORY.pread(size, address).ljust(size, "\0")
rescue SystemCallError, EOFError, RangeError
  "\0" * size
end

def word(address) = bytes(address, 8).unpack1("Q")
def int(address) = bytes(address, 4).unpack1("L")
def address_of(object) = ObjectSpace.dump(object)[/"address":"0x(\h+)"/, 1].hex

def offset(name, range, step = 8, &test)
  found = range.step(step).select(&test)
  abort "#{name}: found at #{found}" unless found.size == 1
  found[0]
end

class Probe
  LINE = __LINE__ + 1
  def wait
    itself
    sleep
  end
end

row = {}
thread = Thread.new { Probe.new.wait }
Thread.pass until thread.status == "sleep"

object = address_of(thread)
th = word(object + offset("thread's data", 16..32) { |at| word(word(object + at) + 16) == object })
row[:thread_ec] = offset("thread's ec", 24..64) do |at|
  ec = word(th + at)
  word(ec + 8) < 1 << 24 && (word(ec + 16) - word(ec)).between?(1, 8 * word(ec + 8))
end
ec = word(th + row[:thread_ec])
row[:ec_thread] = offset("ec's thread", 32..80) { |at| word(ec + at) == th }
tag, stack_bytes = word(ec + 24), RubyVM::DEFAULT_PARAMS[:thread_machine_stack_size]
row[:ec_stack_start] = offset("machine stack", 80..320) do |at|
  (word(ec + at) - tag).between?(0, 1 << 21) && word(ec + at + 16).between?(stack_bytes / 2, 1 << 22)
end

code = RubyVM::InstructionSequence.of(Probe.instance_method(:wait))
cfp = word(ec + 16)
row[:frame_bytes] = offset("frame's size", 56..64) { |at| int(word(cfp + at + 32)) >> 16 == 0x1111 }
frame = cfp + row[:frame_bytes]
iseq = word(frame + 16)

row[:iseq_body] = offset("body", 8..16) do |at|
  body = word(iseq + at)
  (word(frame) - word(body + 8)).between?(1, 8 * int(body + 4))
end
body = word(iseq + row[:iseq_body])
row[:body_location] = offset("location", 16..128) do |at|
  word(body + at + 8) == address_of(code.label) && word(body + at + 16) == address_of(code.label)
end
first_line = body + row[:body_location] + 24
row[:has_fixnum_line] = word(first_line) == 2 * Probe::LINE + 1
abort "first line" unless row[:has_fixnum_line] || int(first_line) == Probe::LINE
row[:body_lines] = offset("lines", 96..160) { |at| int(word(body + at)) == Probe::LINE + 1 }
lines = body + row[:body_lines]
row[:line_bytes] = offset("line's size", 8..12, 4) do |size|
  found = Array.new(int(lines + 16)) { |i| int(word(lines) + i * size) - Probe::LINE }
  found.uniq == [1, 2, 3]
end

entry = word(word(frame + 32) - 16)
row[:entry_owner] = offset("owner", 24..40) { |at| word(entry + at) == address_of(Probe) }
row[:definition_id] = offset("original id", 16..40) { |at| word(word(entry + 16) + at) == word(entry + 24) }

text = address_of(+"eleven text")
row[:string_text] = offset("embedded text", 16..24) { |at| bytes(text + at, 11) == "eleven text" }
row[:has_length_in_flags] = word(text + 16) != 11

plain, single = address_of(Probe), address_of(Probe.singleton_class)
row[:singleton_flag] = 1 << offset("singleton flag", 12..13, 1) { |bit| (word(single) & ~word(plain))[bit] == 1 }
if SERIES == "3.1"
  row[:class_names] = "CLASS_NAMES_IN_TABLE"
elsif SERIES == "3.2"
  row[:class_names] = "CLASS_NAMES_IN_SHAPE"
  vm = word(th + 32)
  row[:vm_shapes] = offset("shapes", 0..2048) { |at| word(vm + at) == word(vm + at + 8) && int(word(vm + at) + 28) == 0xFFFFFFFF }
else
  row[:class_names] = "CLASS_NAMES_IN_FIELDS"
  row[:class_path] = offset("class path", 16..152) { |at| word(plain + at) == address_of(Probe.name) }
  row[:class_attached] = offset("attached object", 16..152) { |at| word(single + at) == plain }
end

puts %({.series = "#{SERIES}",), row.map { |name, value| " .#{name} = #{value}" }.join(",\n") + "},"
