// Makes, runs and frees code, whose addresses are soon used again. In round N, outer_N calls
// inner_N, which calls Spin_D, where D is the last digit of N. That one is never freed.
// Usage: Churn assemblies|emitted|methods ROUNDS
using System;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Text;
using static System.Runtime.CompilerServices.MethodImplOptions;

// The digits of these names are overwritten in each copy of the assembly.
public static class Template
{
    [MethodImpl(NoInlining)]
    public static int outer_00000(Func<int> spin) => inner_00000(spin) + 1;

    [MethodImpl(NoInlining)]
    static int inner_00000(Func<int> spin) => spin() + 1;
}

public static class Churn
{
    static int sum;

    [MethodImpl(NoInlining | AggressiveOptimization)]
    static int Burn()
    {
        for (int i = 0; i < 1000000; i++)
            sum = sum * 31 ^ i;
        return sum;
    }

    [MethodImpl(NoInlining)] static int Spin_0() => Burn() + 1;
    [MethodImpl(NoInlining)] static int Spin_1() => Burn() + 1;
    [MethodImpl(NoInlining)] static int Spin_2() => Burn() + 1;
    [MethodImpl(NoInlining)] static int Spin_3() => Burn() + 1;
    [MethodImpl(NoInlining)] static int Spin_4() => Burn() + 1;
    [MethodImpl(NoInlining)] static int Spin_5() => Burn() + 1;
    [MethodImpl(NoInlining)] static int Spin_6() => Burn() + 1;
    [MethodImpl(NoInlining)] static int Spin_7() => Burn() + 1;
    [MethodImpl(NoInlining)] static int Spin_8() => Burn() + 1;
    [MethodImpl(NoInlining)] static int Spin_9() => Burn() + 1;

    static readonly Func<int>[] Spins =
        [Spin_0, Spin_1, Spin_2, Spin_3, Spin_4, Spin_5, Spin_6, Spin_7, Spin_8, Spin_9];
    static readonly Type[] Parameters = [typeof(Func<int>)];
    static readonly MethodInfo Invoke = typeof(Func<int>).GetMethod("Invoke");

    static MethodInfo Load(string number)
    {
        var bytes = File.ReadAllBytes(typeof(Churn).Assembly.Location);
        var context = new AssemblyLoadContext(number, isCollectible: true);

        foreach (var stem in new[] { "outer_", "inner_" }) {
            int at = bytes.AsSpan().IndexOf(Encoding.ASCII.GetBytes(stem + "00000"));

            Encoding.ASCII.GetBytes(stem + number).CopyTo(bytes, at);
        }

        var type = context.LoadFromStream(new MemoryStream(bytes)).GetType("Template");
        context.Unload();
        return type.GetMethod("outer_" + number);
    }

    static void EmitCall(ILGenerator il, MethodInfo callee)
    {
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Call, callee);
        il.Emit(OpCodes.Neg);
        il.Emit(OpCodes.Ret);
    }

    static MethodInfo EmitAssembly(string number)
    {
        var type = AssemblyBuilder
                       .DefineDynamicAssembly(new(number), AssemblyBuilderAccess.RunAndCollect)
                       .DefineDynamicModule(number).DefineType("Template", TypeAttributes.Public);
        var callee = Invoke;

        foreach (var stem in new[] { "inner_", "outer_" }) {
            var method = type.DefineMethod(stem + number,
                                           MethodAttributes.Public | MethodAttributes.Static,
                                           typeof(int), Parameters);

            method.SetImplementationFlags(MethodImplAttributes.NoInlining);
            EmitCall(method.GetILGenerator(), callee);
            callee = method;
        }
        return type.CreateType().GetMethod("outer_" + number);
    }

    static MethodInfo EmitMethods(string number)
    {
        var callee = Invoke;

        foreach (var stem in new[] { "inner_", "outer_" }) {
            var method = new DynamicMethod(stem + number, typeof(int), Parameters);

            EmitCall(method.GetILGenerator(), callee);
            callee = method;
        }
        return callee;
    }

    [MethodImpl(NoInlining)]
    static void Run(Func<string, MethodInfo> make, int round) =>
        make($"{round:D5}").CreateDelegate<Func<Func<int>, int>>()(Spins[round % 10]);

    static void Main(string[] arguments)
    {
        Func<string, MethodInfo> make = arguments[0] switch {
            "assemblies" => Load,
            "emitted" => EmitAssembly,
            _ => EmitMethods,
        };

        Work.AwaitRelease();
        for (int round = 0; round < int.Parse(arguments[1]); round++) {
            Run(make, round);
            if (round % 47 == 0) {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
    }
}
