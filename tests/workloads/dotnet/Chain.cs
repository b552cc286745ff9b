// One chain through each kind of managed code, to Heavy and Light at 3 to 1.
// Usage: Chain MS [dynamic|short]
using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Shop;

public class Basket<T>
{
    public class Line
    {
        [MethodImpl(NoInlining)]
        public static int Price<U>(Func<int> next) => next() + 1;
    }
}

// Runs in a second copy of this assembly, which is loaded from bytes.
public static class Plugin
{
    [MethodImpl(NoInlining)]
    public static int Apply(Func<int> next) => next() + 1;
}

public static unsafe class Cart
{
    struct Item;

    // The runtime keeps this list's type with our module, though the framework's describes it.
    static readonly List<Item> Items = [new()];
    static Func<Func<int>, int> discount, plugin;
    static int sum;

    [MethodImpl(NoInlining | AggressiveOptimization)]
    static int Heavy(int value)
    {
        for (int i = 0; i < 2100000; i++)
            value = value * 31 ^ i;
        return value;
    }

    [MethodImpl(NoInlining | AggressiveOptimization)]
    static int Light(int value)
    {
        for (int i = 0; i < 700000; i++)
            value = value * 31 ^ i;
        return value;
    }

    // Small, optimized and without a loop, so that it keeps no frame pointer.
    [MethodImpl(NoInlining | AggressiveOptimization)]
    static int Small(int value) => Heavy(value) + 1;

    [MethodImpl(NoInlining)]
    public static int Weigh()
    {
        for (int i = 0; i < 100; i++)
            sum = Light(Small(sum));
        return 0;
    }

    [UnmanagedCallersOnly]
    static int Compare(int* key, int* item) => -Weigh();

    [DllImport("libc")]
    static extern int* bsearch(int* key, int* items, nint count, nint size,
                               delegate* unmanaged<int*, int*, int> compare);

    // The chain goes on in a finally block, which is a function of its own.
    [MethodImpl(NoInlining)]
    static int Search()
    {
        int item = 0;

        try {
            item++;
        } finally {
            bsearch(&item, &item, 1, sizeof(int), &Compare);
        }
        return item;
    }

    [MethodImpl(NoInlining)]
    static int Extend() => plugin(Search) + 1;

    [MethodImpl(NoInlining)]
    static int Reduce() => (discount != null ? discount(Extend) : Extend()) + 1;

    [MethodImpl(NoInlining)]
    static void Add(Item item) => sum += Basket<string>.Line.Price<int>(Reduce);

    [MethodImpl(NoInlining)]
    public static void Total(string name) => Items.ForEach(Add);

    static Func<Func<int>, int> MakeDiscount()
    {
        var method = new DynamicMethod("Discount", typeof(int), [typeof(Func<int>)]);
        var il = method.GetILGenerator();

        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Callvirt, typeof(Func<int>).GetMethod("Invoke"));
        il.Emit(OpCodes.Neg);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<Func<int>, int>>();
    }

    public static void Open(bool hasDiscount)
    {
        var bytes = File.ReadAllBytes(Path.Combine(AppContext.BaseDirectory, "Chain.dll"));

        plugin = Assembly.Load(bytes).GetType("Shop.Plugin").GetMethod("Apply")
                     .CreateDelegate<Func<Func<int>, int>>();
        discount = hasDiscount ? MakeDiscount() : null;
    }
}

static class Till
{
    // This list's code is precompiled, until it has been called often.
    static readonly List<string> Names = ["tea"];

    [MethodImpl(NoInlining)]
    static async Task CheckOut()
    {
        await Task.CompletedTask;
        Names.ForEach(Cart.Total);
    }

    // The first rounds have it replaced on the stack by optimized code.
    [MethodImpl(NoInlining)]
    static void Serve(int ms, bool isShort)
    {
        double end = Work.CpuMs + ms;

        for (long round = 0; round < 200000 || Work.CpuMs < end; round++) {
            if (round < 200000)
                continue;
            if (isShort)
                Cart.Weigh();
            else
                CheckOut().Wait();
        }
    }

    static void Main(string[] arguments)
    {
        Cart.Open(arguments[^1] == "dynamic");
        Work.AwaitRelease();
        Serve(int.Parse(arguments[0]), arguments[^1] == "short");
    }
}
