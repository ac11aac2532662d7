// Waits for a line. Then it needs many new stubs, and only after that compiles its hot method.
using System;
using System.Runtime.CompilerServices;

static class Late
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Last(int x)
    {
        for (int i = 0; i < 300000000; i++) x = (x * 37 + i) ^ (x >> 7);
        return x;
    }

    static void Main()
    {
        Console.WriteLine("ready");
        Console.ReadLine();
        foreach (Type type in typeof(object).Assembly.GetExportedTypes())
            foreach (var method in type.GetMethods())
                if (!method.ContainsGenericParameters && method.DeclaringType == type)
                    method.MethodHandle.GetFunctionPointer();
        Last(1);
    }
}
