# Hangs in each of the usual ways at once.
FIRST = Mutex.new
SECOND = Mutex.new

def take_both(mine, other)
  mine.lock
  Thread.pass until other.locked?
  other.lock # deadlock
end

def spin
  turns = 0
  turns += 1 while true # spin
end

def nap
  puts "ready"
  $stdout.flush
  sleep 1000 # sleep
end

Thread.new { take_both(FIRST, SECOND) }.name = "a thread with a long name"
Thread.new { take_both(SECOND, FIRST) }.name = "its rival"
Thread.new { spin }.name = "spinner"
nap
