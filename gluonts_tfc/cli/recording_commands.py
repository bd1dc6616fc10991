"""The flags of the commands that embed and classify."""

from gluonts_tfc.cli.flags import (
    DATA,
    RECORDINGS,
    Command,
    add_outputs,
    add_save,
    add_table_flags,
    add_training,
)


def add_commands(command: Command) -> None:
    embed = command("embed", "representations", "describe each series by a vector")
    embed.add_argument("data", help=f"{DATA}; or {RECORDINGS}")
    add_outputs(embed, "a row for each series", "a map of the vectors")
    add_save(embed)
    add_training(embed, "series to pre-train on (default: those to embed)")
    add_table_flags(embed)

    classify = command("classify", "representations", "label recordings from a few labelled ones")
    classify.add_argument("labelled", help=RECORDINGS)
    classify.add_argument(
        "data", metavar="unlabelled", nargs="?", help="those to label (default: the first's X_test)"
    )
    add_outputs(classify, "a row for each recording", "a map of the recordings by their label")
    add_save(classify)
    add_training(classify, "recordings to pre-train on (default: both files' own)")
