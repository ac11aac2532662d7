@noinline function later(n)
    total = 0
    for i in 1:n
        total = xor(total * 31, i)
    end
    total
end

mkdir("daemonize")
result = later(200_000_000)
write("result", string(result))
println(result)
exit(3)
