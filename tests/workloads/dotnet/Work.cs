// What the .NET workloads share. Each is compiled with this file.
using System;
using System.Diagnostics;

static class Work
{
    static readonly Process Self = Process.GetCurrentProcess();

    public static double CpuMs => Self.TotalProcessorTime.TotalMilliseconds;

    public static void AwaitRelease()
    {
        Console.WriteLine("ready");
        Console.In.ReadToEnd();
    }
}
