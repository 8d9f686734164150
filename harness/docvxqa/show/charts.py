"""Charts, drawn from saved tables."""

import textwrap
from collections.abc import Callable

import pandas as pd
import seaborn as sns
from docvxqa.analysis.differences import metric_name
from docvxqa.show.style import BLUE, GREY, SEES_GOLD, VERMILION, looks, one_legend, panels
from matplotlib.figure import Figure
from matplotlib.lines import Line2D


def captioned(figure: Figure, caption: str) -> Figure:
    """A chart that is sent on alone still says what ran."""
    lines = textwrap.wrap(caption, int(figure.get_figwidth() * 17))
    figure.set_figheight(figure.get_figheight() + 0.14 * len(lines))
    figure.supxlabel("\n".join(lines), fontsize=7.5, color="#444444")
    return figure


def with_listed_names(table: pd.DataFrame, hue: str) -> pd.DataFrame:
    """matplotlib leaves a name that starts with an underscore out of a legend."""
    return table.assign(**{hue: table[hue].map(lambda name: f" {name}" if str(name).startswith("_") else name)})


def curves(
    table: pd.DataFrame,
    x: str,
    ys: list[str],
    hue: str = "method",
    by: str = "dataset",
    log_x: bool = False,
    names: Callable[[str], str] | None = None,
) -> Figure:
    """One panel per value of `by` and per metric, with bars where the table has intervals."""
    table = with_listed_names(table, hue)
    groups, style = list(table.groupby(by, sort=False)), looks(list(table[hue].unique()))
    alone = len(groups) == 1
    figure, axes = panels(1, len(ys)) if alone else panels(len(ys), len(groups), sharey="row")
    for row, y in zip(axes.T if alone else axes, ys, strict=True):
        for panel, (name, group) in zip(row, groups, strict=True):
            sns.lineplot(group, x=x, y=y, hue=hue, style=hue, dashes=False, errorbar=None, ax=panel, **style)
            mask = group[group[hue] == "docvxqa"].sort_values(x)  # once more, on top of the others
            panel.plot(mask[x], mask[y], "-o", color=BLUE, lw=2.5, zorder=5)
            for level, line in group.groupby(hue) if f"{y}_low" in group else []:
                panel.vlines(
                    line[x], line[f"{y}_low"], line[f"{y}_high"], color=style["palette"][level], alpha=0.6, lw=1
                )
            title = "" if by == "method" and alone else name
            panel.set(title=title, xlabel=metric_name(x), ylabel=metric_name(y), xscale="log" if log_x else "linear")
            panel.locator_params(axis="y" if log_x else "both", nbins=5)
            if log_x:
                ticks = sorted(group[x].unique())
                ticks = ticks if len(ticks) < 7 else ticks[::2]
                panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
                panel.minorticks_off()
    one_legend(figure, names)
    return figure


def dots(table: pd.DataFrame, y: str = "anls", names: Callable[[str], str] | None = None) -> Figure:
    """Methods side by side with their intervals, for a table with one setting."""
    groups, style = list(table.groupby("dataset", sort=False)), looks(list(table.method.unique()))
    figure, axes = panels(1, len(groups), sharey=True)
    figure.set_figwidth(figure.get_figwidth() + 2.4)
    for panel, (name, group) in zip(axes[0], groups, strict=True):
        named = group.assign(name=group.method.map(names) if names else group.method.replace("prior", SEES_GOLD))
        sns.scatterplot(named, x=y, y="name", hue="method", style="method", s=70, legend=False, ax=panel, **style)
        panel.hlines(named.name, group[f"{y}_low"], group[f"{y}_high"], color=group.method.map(style["palette"]))
        panel.set(title=f"{name}, {group.setting.iloc[0]}", xlabel=metric_name(y), ylabel="", xlim=(-0.02, 1.02))
    return figure


def bars(table: pd.DataFrame, ys: list[str], names: Callable[[str], str] | None = None) -> Figure:
    table, ys = with_listed_names(table, "method"), [y for y in ys if y in table]
    width = min(max(2.6, 0.25 * len(table)), 3.75)  # a wider chart is shrunk to the page, and its labels with it
    figure, axes = panels(1, len(ys), width=width, sharey=True)
    for panel, y in zip(axes[0], ys, strict=True):
        palette = looks(list(table.method.unique()))["palette"]
        sns.barplot(table, x="dataset", y=y, hue="method", errorbar=None, saturation=1, palette=palette, ax=panel)
        for drawn, (_, own) in zip(list(panel.containers), table.groupby("method", sort=False), strict=False):
            if f"{y}_low" in own and len(drawn) == len(own):
                panel.vlines([bar.get_center()[0] for bar in drawn], own[f"{y}_low"], own[f"{y}_high"], color="black")
        panel.set(title=metric_name(y), xlabel="", ylabel="", ylim=(0, 1.02))
    one_legend(figure, names)
    return figure


def forest(differences: pd.DataFrame, label_width: float = 2.2) -> Figure:
    """Paired differences with their intervals, in the table's order; filled where one is detected."""
    names, groups = list(differences.comparison.unique()), list(differences.groupby("metric", sort=False))
    figure, axes = panels(1, len(groups), width=2.6, height=1.4 + 0.26 * len(names), sharey=True)
    figure.set_figwidth(figure.get_figwidth() + label_width)
    for panel, (metric, group) in zip(axes[0], groups, strict=True):
        y = group.comparison.map(names.index)
        colours = pd.Series([{"higher": BLUE, "lower": VERMILION}.get(sign, GREY) for sign in group.detected])
        panel.axvline(0, color="black", lw=0.6)
        panel.hlines(y, group.low, group.high, color=colours)
        panel.scatter(group.difference, y, edgecolors=colours, c=colours.replace(GREY, "white"), zorder=3)
        for place in y[group.difference.isna()]:
            panel.text(
                0.03, place, "not exercised", transform=panel.get_yaxis_transform(), va="center", color=GREY, size=8
            )
        panel.set(
            xlabel=textwrap.fill(f"change in {metric}", 24),
            yticks=range(len(names)),
            yticklabels=names,
            ylim=(len(names) - 0.4, -0.6),
        )
        panel.locator_params(axis="x", nbins=4)
        panel.grid(axis="y", color="#eeeeee")
    key = [
        Line2D([], [], color=BLUE, marker="o", label="higher"),
        Line2D([], [], color=VERMILION, marker="o", label="lower"),
        Line2D([], [], color=GREY, marker="o", markerfacecolor="white", label="no change detected"),
    ]
    figure.legend(handles=key, loc="outside upper left", ncols=3, frameon=False, fontsize=8.5)
    return figure
