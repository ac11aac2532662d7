# Short callees that take turns in one frame: methods with few and with many locals, and C methods.
def narrow(x) = x * 3 + x / 7
def other(x) = x * 5 + x / 9

def wide(x)
  a = b = c = d = e = x / 11
  a + b + c + d + e
end

def calls_narrow(x) = narrow(x) + 1
def calls_other(x) = other(x) + 1
def calls_wide(x) = wide(x) + 1
def calls_sum(text) = text.sum + 1
def calls_ord(text) = text.ord + 1

def round(text)
  i = 0
  while i < 5000
    calls_wide(i)
    calls_narrow(i)
    calls_other(i)
    calls_sum(text)
    calls_ord(text)
    i += 1
  end
end

round("text") while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < ARGV[0].to_f
