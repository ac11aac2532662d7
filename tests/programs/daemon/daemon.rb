def later(n)
  total = 0
  total = (total * 31 + n) & 0xffff while (n -= 1) > 0
  total
end

Dir.mkdir("daemonize")
result = (1..200).sum { later(100_000) }
File.write("result", result.to_s)
puts result
exit 3
