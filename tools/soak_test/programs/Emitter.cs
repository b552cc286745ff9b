// For each line "NUMBER MS", emits a chain of methods with that number, and works in it.
using System;
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;

public static class Emitter
{
    const int Depth = 10;

    public static long Work(long ms)
    {
        long sum = 0;

        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < ms;)
            for (int i = 0; i < 1000; i++)
                sum = sum * 31 ^ i;
        return sum;
    }

    static void Main()
    {
        while (Console.ReadLine()?.Split(' ') is [var number, var ms]) {
            MethodInfo callee = typeof(Emitter).GetMethod("Work");

            GC.Collect(); // frees the last chain
            for (int level = 0; level < Depth; level++) {
                var method = new DynamicMethod($"soak_dotnet_{number}_{level}", typeof(long),
                                               [typeof(long)]);
                var il = method.GetILGenerator();

                il.Emit(OpCodes.Ldarg_0);
                il.Emit(OpCodes.Call, callee);
                il.Emit(OpCodes.Neg);
                il.Emit(OpCodes.Ret);
                callee = method;
            }
            callee.CreateDelegate<Func<long, long>>()(long.Parse(ms));
        }
    }
}
