"""A table as LaTeX source."""

from pavesearch.report.blocks import Table

_ESCAPES = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # At the start of a row, these would be read as arguments of the line break before it.
    | {"[": "{[}", "*": "{*}"}
    | {"±": r"$\pm$", "×": r"$\times$", "−": "$-$", "–": "--"}
    | {chr(control): " " for control in [*range(32), 127]}
)


def escape(text: str) -> str:
    return text.translate(_ESCAPES)


def table_source(table: Table, label: str) -> str:
    numeric = table.numeric_columns
    heading, *rows = (" & ".join(map(escape, row)) + r" \\" for row in [table.columns, *table.cells()])
    lines = [
        r"% Needs \usepackage{adjustbox,booktabs}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escape(table.title)}. {escape(table.caption)}}}",
        rf"\label{{tab:{label}}}",
        r"\begin{adjustbox}{max width=\linewidth}",
        rf"\begin{{tabular}}{{{''.join('r' if column in numeric else 'l' for column in table.columns)}}}",
        r"\toprule",
        heading,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
