"""Counts the visitors in a log. It is slow because it searches a list for every line."""


def unique_visitors(log: list[str]) -> list[str]:
    seen: list[str] = []
    for line in log:
        visitor = line.split()[0]
        if visitor not in seen:
            seen.append(visitor)
    return seen


print(len(unique_visitors([f"user{n * 7919 % 3000} GET /" for n in range(30000)])))
