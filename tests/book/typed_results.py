"""What counts as a result typed into a Markdown cell, where nbval cannot see it go stale."""

import re

# Code shows inputs, and a link's target is not read.
NOT_PROSE = re.compile(r"^(`{3,}|~{3,})(?!\{).*?^\1|`[^`\n]+`|\]\([^)]*\)", re.DOTALL | re.MULTILINE)
UNITS = (
    r"[KMG]i?B|B|bytes?|%|percent|cycles?|[nµum]s|[TG]FLOP(?:S|/s)|[TG]B/s|registers|waves|blocks|[x×]\s(?:fast|slow)er"
)
RESULT = re.compile(
    rf"""
      (?<![\w.])\d[\d,.]*\s?(?:{UNITS})(?![\w-])  # a quantity: 96 KiB, 12%
    | (?<![\w.,])\d{{1,3}}(?:,\d{{3}})+(?!\d)                       # a large count: 98,304
    | \d[)}}]?\s*(?:=|≈|\\approx)\s*\d[\d,.]*                       # a finished sum: 3 × 32 = 96
    | \b\d+\s(?:out\s)?of\s(?:the\s)?\d+\b                          # a tally: 9 of 24
    """,
    re.VERBOSE,
)


def typed_results(markdown):
    return RESULT.findall(NOT_PROSE.sub(" ", markdown))
