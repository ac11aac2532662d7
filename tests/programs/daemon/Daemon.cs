using System;
using System.IO;
using System.Runtime.CompilerServices;

class Daemon
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int later(int n)
    {
        int total = 0;
        for (int i = 0; i < n; i++) total = total * 31 ^ i;
        return total;
    }

    static int Main()
    {
        Directory.CreateDirectory("daemonize");
        string result = later(200000000).ToString();
        File.WriteAllText("result", result);
        Console.WriteLine(result);
        return 3;
    }
}
