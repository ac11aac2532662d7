"""The C# compiler of two SDKs. It needs no peer: the runtime names all its code itself."""
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Bench, Command, conda_program
from truth import Program

FILES = 80
# No package has a large body of C#, so each file is this one, calling the one before.
SOURCE = """using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Shop.PartTHIS;

public record Order(int Id, string Customer, decimal Price, IReadOnlyList<string> Items);

public class Ledger<TKey> where TKey : notnull
{
    readonly Dictionary<TKey, List<Order>> orders = new();

    public IEnumerable<(string Name, decimal Total)> Totals(Func<TKey, bool> wanted) =>
        from pair in orders where wanted(pair.Key)
        from order in pair.Value group order.Price by order.Customer into prices
        orderby prices.Sum() descending select (prices.Key, prices.Sum(price => price * THIS));

    public IEnumerable<string> Items()
    {
        foreach (var order in orders.Values.SelectMany(list => list.Where(each => each.Id > THIS)))
            for (int i = 0; i < order.Items.Count; i++)
                yield return $"{order.Customer}: {order.Items[i],20} {order.Price:F2}";
    }

    public async Task<int> SettleAsync(TKey key, object? reason)
    {
        try
        {
            int earlier = await new PartLAST.Ledger<string>().SettleAsync($"{key}", reason);
            return earlier + reason switch
            {
                Order { Price: > THIS, Items: [var first, ..] } => first.Length,
                string text when text.StartsWith('x') => Items().Count(item => item == text),
                int or long => Totals(other => other.Equals(key)).Max(total => total.Name.Length),
                _ => throw new ArgumentException(nameof(reason)),
            };
        }
        finally
        {
            lock (orders) orders.Remove(key);
        }
    }
}
"""


def write_sources(count: int, folder: Path) -> None:
    for number in range(count):
        text = SOURCE.replace("THIS", str(number)).replace("LAST", str(max(number - 1, 0)))
        (folder / f"Part{number}.cs").write_text(text)


def programs(bench: Bench) -> Iterator[Program]:
    folder = bench.input("csharp", partial(write_sources, max(round(FILES * bench.scale), 40)))
    for version, package in ((8, "dotnet-sdk=8"), (10, "dotnet-sdk")):
        if not (program := conda_program("dotnet", package)):
            continue
        home = program.parents[1] / "lib" / "dotnet"
        libraries = home.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")
        command: Command = [
            "env", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", home / "dotnet",
            *home.glob("sdk/*/Roslyn/bincore/csc.dll"), "-nologo", "-optimize", "-nullable",
            "-debug:portable", "-target:library", "-out:Shop.dll", "-recurse:*.cs",
            *(f"-r:{path}" for path in libraries)]
        yield Program(f"csc on .NET {version}", folder, command, peer=None)


def versions(bench: Bench) -> Iterator[tuple[str, Program]]:
    for program in programs(bench):
        program.name, runtime = program.name.split(" on ")
        yield runtime, program
