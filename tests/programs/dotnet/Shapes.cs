// Methods of many kinds, each busy on the line that names it in a comment, on threads with long
// names. Usage: dotnet Shapes.dll SECONDS
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace Deep.Space;

class Box<T>
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Generic<U>(int x)
    {
        for (int i = 0; i < Shapes.N; i++) x = (x * 37 + i) ^ (x >> 7); // Generic
        return x;
    }

    public class Inner
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public int Nested(int x)
        {
            for (int i = 0; i < Shapes.N; i++) x = (x * 37 + i) ^ (x >> 7); // Nested
            return x;
        }
    }
}

static class Shapes
{
    public const int N = 200000;

    static async Task<int> LoadAsync(int x)
    {
        await Task.CompletedTask;
        for (int i = 0; i < N; i++) x = (x * 37 + i) ^ (x >> 7); // LoadAsync
        return x;
    }

    static IEnumerable<int> Numbers(int x)
    {
        yield return x;
        for (int i = 0; i < N; i++) x = (x * 37 + i) ^ (x >> 7); // Numbers
        yield return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Overload(int x)
    {
        for (int i = 0; i < N; i++) x = (x * 37 + i) ^ (x >> 7); // Overload
        return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Overload(long x)
    {
        for (int i = 0; i < N; i++) x = (x * 41 + i) ^ (x >> 5); // Overload
        return (int)x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Handler(int x)
    {
        try { x += int.Parse("1"); }
        finally
        {
            for (int i = 0; i < N; i++) x = (x * 37 + i) ^ (x >> 7); // Handler
        }
        return x;
    }

    static void Work(double seconds)
    {
        int x = 1;
        for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds;)
        {
            x = LoadAsync(x).Result;
            foreach (int number in Numbers(x)) x ^= number;
            x = Box<string>.Generic<Guid>(x);
            x = new Box<long>.Inner().Nested(x);
            x = Overload(x) + Overload((long)x);
            x = Handler(x);
        }
    }

    static void Main(string[] args)
    {
        double seconds = double.Parse(args[0], CultureInfo.InvariantCulture);
        foreach (string name in new[] { "order pipeline worker 1", "order pipeline worker ü" })
        {
            var thread = new Thread(() => Work(seconds / 2)) { Name = name };
            thread.Start();
            thread.Join();
        }
    }
}
