// Prints the length of a table. It is slow because it copies the whole text for every row.
static class Csv
{
    static string Render(int rows)
    {
        var text = "";
        for (int id = 0; id < rows; id++)
            text += $"{id},{id % 50}\n";
        return text;
    }

    static void Main(string[] rows) =>
        System.Console.WriteLine(Render(rows.Length > 0 ? int.Parse(rows[0]) : 20000).Length);
}
