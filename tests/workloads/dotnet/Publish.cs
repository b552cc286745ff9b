// Makes a self-contained program of a folder with the SDK's own library, as `dotnet publish` would.
// Usage: Publish HOST FOLDER PROGRAM ASSEMBLY [FOLDER OF THE SINGLE FILE]
using System;
using System.IO;
using System.Linq;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

HostWriter.CreateAppHost(args[0], Path.Combine(args[1], args[2]), args[3]);
if (args.Length > 4) {
    var files = Directory.GetFiles(args[1]).Where(path => !path.EndsWith(".so"));
    var bundler = new Bundler(args[2], args[4], targetFrameworkVersion: Environment.Version,
                              appAssemblyName: Path.GetFileNameWithoutExtension(args[3]));

    bundler.GenerateBundle(files.Select(path => new FileSpec(path, Path.GetFileName(path))).ToList());
}
