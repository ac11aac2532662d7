# Makes methods and throws them away, so that others get their addresses. A method's name says
# which one it calls. Usage: ruby short_lived.rb SECONDS
def even = 3000.times { nil }
def odd = 3000.times { nil }

deadline = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + Float(ARGV[0])
1.step do |n|
  callee = %w[even odd][rand(2)]
  Class.new { class_eval "def #{callee}_#{n} = #{callee}" }.new.send("#{callee}_#{n}")
  GC.start(full_mark: false) if n % 8 == 0
  break if Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) > deadline
end
