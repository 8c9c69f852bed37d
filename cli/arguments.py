"""Argument parsing. It imports no other part of reasonlab, so that --help is instant."""

import argparse
import os
from difflib import get_close_matches
from typing import Any, NoReturn

_SHORTHAND = """\
A component C is name, name:value or name:key=value,key=value. A repeated key is a sweep,
a+b stacks shifts, and a nested component goes in [brackets]. `reasonlab plugins` lists them.

examples:
  reasonlab run
  reasonlab run --generator alchemy --shift noise:p=0.1,p=0.2
  reasonlab run --generator gsm8k:test.jsonl --model hf:HuggingFaceTB/SmolLM2-135M-Instruct -n 50
  reasonlab run --generator gsm8k:test.jsonl --model openai:NAME,base_url=http://127.0.0.1:8080/v1
"""

_PROBE = """\
The axes are recital, surface, order, distraction, counterfactual, depth, faithfulness and
missing_premise, and any that a plugin declares.

examples:
  reasonlab probe --model hf:HuggingFaceTB/SmolLM2-360M-Instruct --max-calls 600
  reasonlab probe --model openai:NAME --axis distraction --max-depth 100 --token-budget 500000
  reasonlab probe --model openai:NAME --generator file:mine.xlsx --fail-on distraction
"""

_VARY = """\
FILE is read as the generator `file` reads it, and needs `question` and `gold`. The axes are
surface, distraction, recital and missing_premise. A variant is kept only if the editor solves the
original, and independent solutions agree with the variant's gold. The same command resumes.

examples:
  reasonlab vary mine.xlsx --editor openai:NAME --out variants.csv
  reasonlab probe --model openai:OTHER --generator file:variants.csv --require distraction
"""

_AUDIT = """\
FILE is JSON Lines, JSON, CSV, TSV or .xlsx, a chat log, or a log of lm-eval or Inspect.
It needs `question`, and `response` or `steps`; it may have `id`, `gold`, `choices`, `context`
and `first_error`. Common synonyms are found without --map.

examples:
  reasonlab audit traces.jsonl --fail-over 5%
  reasonlab audit answers.csv --map response=Bot --map gold=Expected
  reasonlab audit runs/mine --judge 'llm:model=[openai:NAME,base_url=http://127.0.0.1:8080/v1]'
"""

_FIT = """\
A file is read as `audit` reads it, and needs `first_error`. A run directory gives its labels,
or else its judge's verdicts. A tenth of the questions is held out for the report.

examples:
  reasonlab fit-verifier gnn labelled.jsonl planted:train.jsonl --out my-gnn
  reasonlab fit-verifier mlp runs/judged --out my-mlp
  reasonlab audit traces.jsonl --verifier gnn:my-gnn
"""


class _Parser(argparse.ArgumentParser):
    """Reports bad usage in one message, with a guess at what was meant."""

    def __init__(self, **options: Any) -> None:
        # Abbreviated flags would stop working whenever a new flag shared their prefix.
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **options)

    def error(self, message: str) -> NoReturn:
        sentence = message if message.endswith("?") else f"{message}."
        self.exit(2, f"Error: {sentence} See `{self.prog} --help`.\n")


def _did_you_mean(word: str, known: list[str]) -> str:
    close = get_close_matches(word.partition("=")[0], known, n=1)
    return f". Did you mean {close[0]}?" if close else ""


def parse(argv: list[str], version: str) -> argparse.Namespace:
    parser = _Parser(
        prog="reasonlab", description="Does this model reason, or does it match patterns?"
    )
    parser.add_argument("--version", action="version", version=f"reasonlab {version}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")

    def command(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(name, help=summary, description=description, epilog=epilog)

    probe = command("probe", "find how many steps a model follows, and its shortcuts", _PROBE)
    _add_component_flag(probe, "model", "a model to probe; repeat for several", required=True)
    _add_component_flag(probe, "generator", "your own problems (default: fresh generated ones)")
    _add_component_flag(
        probe, "shift", "a test with options of your own, such as paraphrase:model=[C]"
    )
    _add_component_flag(probe, "intervention", "ask through this, such as cot:template=FILE")
    probe.add_argument(
        "--axis", action="append", metavar="AXIS", help="test only this axis; repeat for several"
    )
    probe.add_argument(
        "--max-depth", type=int, metavar="N", help="the most steps in a problem (default: 1,000)"
    )
    probe.add_argument(
        "--token-budget",
        type=int,
        metavar="N",
        help="total token limit (default: 20 million a model)",
    )
    probe.add_argument("--format", dest="answer_format", metavar="C", help="grade by this format")
    probe.add_argument(
        "--max-calls", type=int, metavar="N", help="total call limit (default: 4,000 a model)"
    )
    probe.add_argument(
        "--margin",
        type=_parse_rate,
        metavar="RATE",
        help="an axis holds once an accuracy loss this large is ruled out (default: 15%%)",
    )
    _add_axis_gates(probe)
    probe.add_argument("--seed", type=int, metavar="S", help="default: 0")
    probe.add_argument("--out", metavar="DIR", help="run directory; the same command resumes it")
    probe.add_argument("--no-cache", action="store_true", help="neither reuse nor store calls")
    probe.add_argument(
        "--dry-run", action="store_true", help="list the tests, and estimate the tokens"
    )
    probe.add_argument("--json", action="store_true", help="print summary.json on stdout")

    vary = command("vary", "have a model write checked variants of your own questions", _VARY)
    _add_vary_arguments(vary)

    run = command("run", "run a recipe, a spec, or components named by flag", _SHORTHAND)
    _complete_with_names(
        run.add_argument(
            "spec", nargs="?", metavar="RECIPE|SPEC", help="default: the recipe mirage"
        ),
        "recipe",
    )
    _add_component_flag(run, "generator", "where problems come from")
    _add_component_flag(
        run, "shift", "a change to the problems; the unchanged baseline always runs too"
    )
    _add_component_flag(run, "model", "the backend that answers")
    _add_component_flag(run, "intervention", "how the model is prompted (default: cot)")
    _add_component_flag(run, "judge", "scores each step by asking a model")
    _add_component_flag(run, "verifier", "scores each step by computation")
    _add_component_flag(run, "analysis", "an analysis beyond the automatic ones")
    run.add_argument(
        "--train", metavar="FILE", help="test the model before and after tuning it on these rows"
    )
    run.add_argument("-n", "--limit", dest="n", type=int, help="test problems per cell")
    run.add_argument("--seed", type=int, action="append", metavar="S", help="repeat for several")
    run.add_argument(
        "--yes",
        action="store_true",
        help="let a spec file send keys and run remote code without asking",
    )
    _add_run_flags(run)

    audit = command("audit", "check each step of traces that you already have", _AUDIT)
    audit.add_argument("source", metavar="FILE|DIR", help="a file of traces, or a run directory")
    audit.add_argument(
        "--map", action="append", metavar="FIELD=COLUMN", help="name a field's column"
    )
    _add_component_flag(audit, "judge", "scores each step by asking a model")
    _add_component_flag(
        audit, "verifier", "scores each step by computation (default, with no judge: graph)"
    )
    _add_component_flag(audit, "analysis", "an analysis beyond the automatic ones")
    audit.add_argument(
        "-n", "--limit", dest="n", type=int, help="only the first n traces of a file"
    )
    _add_axis_gates(audit)
    audit.add_argument(
        "--fail-over",
        type=_parse_rate,
        metavar="RATE",
        help="exit 1 if more than this share of checked traces has a wrong step",
    )
    _add_labels_flag(audit)
    _add_run_flags(audit)

    label = command("label", "label a random sample of a run's traces, to correct its rates")
    label.add_argument("dir", metavar="DIR")
    label.add_argument(
        "-n", "--limit", dest="n", type=int, default=50, help="traces in the sample (default: 50)"
    )

    fit = command("fit-verifier", "train mlp, gnn or consensus on labelled traces", _FIT)
    fit.add_argument("verifier", metavar="C", help="mlp, gnn or consensus, with any options")
    fit.add_argument(
        "data", nargs="+", metavar="DATA", help="a file, a run directory or a generator"
    )
    fit.add_argument("--out", required=True, metavar="FOLDER", help="a new or empty folder")
    fit.add_argument("--teacher", metavar="LABEL", help="the scorer whose verdicts label a run")
    fit.add_argument("--seed", type=int, default=0, metavar="S", help="default: 0")
    fit.add_argument("--json", action="store_true", help="print report.json on stdout")

    generate = command("generate", "print problems as JSON Lines")
    source = generate.add_mutually_exclusive_group(required=True)
    _add_component_flag(source, "generator", "where problems come from")
    source.add_argument(
        "--from-probe", metavar="DIR", help="print a training set for the breaks that a probe found"
    )
    _add_component_flag(generate, "shift", "print the problems under this shift")
    generate.add_argument("-n", "--limit", dest="n", type=int, help="how many problems")
    generate.add_argument("--seed", type=int, default=0, metavar="S", help="default: 0")
    generate.add_argument(
        "--split", choices=("test", "train"), help="default: test, or train with --from-probe"
    )
    generate.add_argument(
        "--training", action="store_true", help="add a prompt and a worked completion to each row"
    )

    plugins = command("plugins", "list components, or show one's options")
    _complete_with_names(plugins.add_argument("kind", nargs="?", metavar="KIND"), "kind")
    plugins.add_argument("name", nargs="?", metavar="NAME")
    plugins.add_argument("--json", action="store_true", help="print a JSON list")

    plugins.add_argument("--markdown", action="store_true", help="print every option as a page")

    recipes = command("recipes", "list the experiments that run by name, or print one as a spec")
    _complete_with_names(recipes.add_argument("name", nargs="?", metavar="NAME"), "recipe")

    show = command("show", "print a run's traces with each step marked")
    show.add_argument("dir", metavar="DIR")
    show.add_argument("id", nargs="?", metavar="ID", help="one problem, with its shifted versions")
    show.add_argument("--cell", metavar="TEXT", help="cells with this id, or this in their label")
    show.add_argument(
        "--only",
        metavar="TAG[,TAG]",
        help="right, wrong, failed, guessed (the grade is a guess), flagged (a step is flagged), "
        "rwr (right for wrong reasons), or any other tag from an analysis",
    )
    show.add_argument("--cluster", type=int, metavar="N", help="the members of a failure cluster")
    show.add_argument(
        "-n", "--limit", dest="n", type=int, help="default: 10, or all as JSON or CSV"
    )
    layout = show.add_mutually_exclusive_group()
    layout.add_argument("--json", action="store_true", help="print JSON Lines")
    layout.add_argument("--csv", action="store_true", help="print CSV")

    compare = command("compare", "compare run B with run A, problem by problem")
    compare.add_argument("a", metavar="A")
    compare.add_argument("b", metavar="B")
    compare.add_argument(
        "--fail-on-drop", action="store_true", help="exit 1 if B is significantly worse than A"
    )
    compare.add_argument("--out", metavar="FILE", help="the page (default: B/comparison.html)")
    compare.add_argument("--json", action="store_true", help="print the result as JSON")

    new = command("new", "write a plugin package that is ready to install")
    _complete_with_names(
        new.add_argument("kind", metavar="KIND", help="such as shift or atoms"), "kind"
    )
    new.add_argument("name", metavar="NAME")
    new.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")

    cache = command("cache", "show or clear the cache of model calls and trained models")
    cache.add_argument("--clear", choices=("calls", "models", "all"))
    cache.add_argument("--json", action="store_true", help="print a JSON object")

    completion = command(
        "completion",
        "print a shell's completion script",
        'example:\n  eval "$(reasonlab completion bash)"',
    )
    completion.add_argument("shell", choices=("bash", "zsh", "fish"))

    report = command("report", "analyse a run directory again and rewrite its report")
    report.add_argument("dir", metavar="DIR")
    _add_component_flag(report, "analysis", "an analysis beyond the run's own")
    _add_labels_flag(report)
    report.add_argument("--json", action="store_true", help="print summary.json on stdout")

    export = command("export", "write a run's trained models as folders that transformers loads")
    export.add_argument("dir", metavar="DIR")
    export.add_argument("--out", required=True, metavar="FOLDER", help="a new or empty folder")
    export.add_argument("--cell", metavar="ID", help="only the model of this cell")

    for subparser in (probe, vary, run, audit, fit, generate, plugins, recipes, report, export):
        subparser.add_argument(
            "--plugin", action="append", metavar="FILE.py", help="load a plugin from a file"
        )
        subparser.add_argument(
            "--traceback", action="store_true", help="show where a plugin failed, if one does"
        )
    if "_ARGCOMPLETE" in os.environ:
        import argcomplete

        argcomplete.autocomplete(parser, always_complete_options=False)

    if argv and not argv[0].startswith("-") and argv[0] not in commands.choices:
        parser.error(f"unknown command {argv[0]!r}{_did_you_mean(argv[0], list(commands.choices))}")
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        chosen = commands.choices.get(arguments.command, parser)
        flags = chosen.format_help().replace(",", " ").split()
        known = [flag for flag in flags if flag.startswith("--") and flag[-1].isalpha()]
        # Only the first word is quoted: the next may be a key meant for a mistyped flag.
        word = unknown[0].partition("=")[0]
        chosen.error(f"unknown argument {word!r}{_did_you_mean(word, known)}")
    if arguments.command is None:
        parser.print_help()
        parser.exit(2)
    return arguments


def _add_vary_arguments(vary: argparse.ArgumentParser) -> None:
    vary.add_argument("source", metavar="FILE", help="your questions, with their right answers")
    editor = vary.add_argument(
        "--editor", required=True, metavar="C", help="the model that writes and solves the variants"
    )
    _complete_with_names(editor, "backend")
    vary.add_argument("--out", required=True, metavar="VARIANTS", help="a new .csv or .jsonl file")
    vary.add_argument(
        "--axis", action="append", metavar="AXIS", help="vary only this axis; repeat for several"
    )
    vary.add_argument(
        "--map", action="append", metavar="FIELD=COLUMN", help="name a field's column"
    )
    vary.add_argument("-n", "--limit", dest="n", type=int, help="only the first n questions")
    vary.add_argument(
        "--solutions",
        type=int,
        default=2,
        metavar="N",
        help="independent solutions that must agree with each gold (default: 2)",
    )
    vary.add_argument(
        "--seed", type=int, default=0, metavar="S", help="for an editor that samples (default: 0)"
    )
    vary.add_argument("--max-calls", type=int, metavar="N", help="stop after this many model calls")
    vary.add_argument("--no-cache", action="store_true", help="neither reuse nor store calls")
    vary.add_argument("--dry-run", action="store_true", help="check, and count calls and tokens")
    vary.add_argument("--json", action="store_true", help="print the counts as JSON")


def _add_axis_gates(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail-on", action="append", metavar="AXIS", help="exit 1 if a model breaks on this axis"
    )
    parser.add_argument(
        "--require", action="append", metavar="AXIS", help="exit 1 unless every model holds on it"
    )


def _add_component_flag(
    parser: argparse._ActionsContainer, name: str, help: str, required: bool = False
) -> None:
    flag = parser.add_argument(
        f"--{name}", action="append", metavar="C", help=help, required=required
    )
    _complete_with_names(flag, "backend" if name == "model" else name)


def _complete_with_names(argument: Any, kind: str) -> None:
    """Make the shell complete this argument with the installed names of a kind."""

    def names(prefix: str, **_: object) -> list[str]:
        from argcomplete.completers import FilesCompleter

        from reasonlab.core.hookspecs import KINDS
        from reasonlab.registry.discovery import installed

        if kind == "kind":
            return list(KINDS)
        installed_names = [entry.name for entry in installed().entries(kind)]
        if argument.dest == "spec" and prefix:
            return [*installed_names, *FilesCompleter(("toml", "json"))(prefix)]
        return installed_names

    argument.completer = names


def _add_labels_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels",
        metavar="FILE",
        help="rows of id and first_error (-1 if clean) for a random sample of the traces",
    )


def _add_run_flags(parser: argparse.ArgumentParser) -> None:
    grading = parser.add_argument(
        "--format", dest="answer_format", metavar="C", help="grade by this answer format"
    )
    _complete_with_names(grading, "format")
    parser.add_argument(
        "--fail-under",
        type=_parse_rate,
        metavar="RATE",
        help="exit 1 if any condition's accuracy is lower",
    )
    executor = parser.add_argument("--executor", metavar="C", help="local (the default) or ray")
    _complete_with_names(executor, "executor")
    parser.add_argument("--out", metavar="DIR", help="run directory; the same command resumes it")
    parser.add_argument(
        "--no-cache", action="store_true", help="neither reuse nor store model calls"
    )
    parser.add_argument(
        "--max-calls", type=int, metavar="N", help="stop after this many model calls"
    )
    parser.add_argument("--max-tokens", type=int, metavar="N", help="stop after this many tokens")
    parser.add_argument(
        "--allow-truncated", action="store_true", help="continue even if most replies are truncated"
    )
    parser.add_argument("--dry-run", action="store_true", help="check, and count calls and tokens")
    parser.add_argument("--json", action="store_true", help="print summary.json on stdout")


def _parse_rate(text: str) -> float:
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = -1
    if not 0 <= rate <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 0.05 or 5%")
    return rate
