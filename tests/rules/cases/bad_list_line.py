"""Cases for the `bad-list-line` rule."""

from tests.support.cases import BOTH, K1, K2, LIST, Case, listed, near_miss

CASES = [
    *(
        Case(
            "bad-list-line", repr(line), listed(f"{line}\n{K2}\n"), cause=cause, after={LIST: BOTH}
        )
        for line, cause in [
            (f"./{K1}", "skipped-line"),
            (f" {K1}", "skipped-line"),
            (f'"{K1}"', "skipped-line"),
            (f"/moved/away/{K1}", "skipped-line"),
            (K1.capitalize(), "skipped-line"),
            (f"{K1} ", "odd-ending"),
            (f"{K1} # the slow one", "odd-ending"),
            (f"{K1},", "odd-ending"),
        ]
    ),
    Case("bad-list-line", "prose", listed(f"first layer\n{BOTH}"), "warning", fix=None),
    Case("bad-list-line", "UTF-16", listed(BOTH.encode("utf-16")), fix=None),
    near_miss(
        "bad-list-line",
        "comments and other memcpys",
        listed(f"# warm-up\n#{K2}\nMemcpyDtoH,0x0,4\n\n{BOTH}"),
    ),
]
