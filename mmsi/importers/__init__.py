"""Public benchmarks' own files, as corpora.

A format is a module, and a line in FORMATS. The module has `convert(arguments, open_recording) -> Imported` and, if
it has options of its own, `add_options(parser)`. `arguments` also holds `source`, `output` and `videos`.
"""

FORMATS = {
    "mmsi": ("mmsi.importers.werewolf", "the paper's benchmark: the Werewolf Among Us games, YouTube or Ego4D"),
    "charades-sta": ("mmsi.importers.temporal.charades", "Charades-STA's queries, for grounding"),
    "qvhighlights": ("mmsi.importers.temporal.qvhighlights", "QVHighlights' rated clips, for highlights"),
    "youcook2": ("mmsi.importers.temporal.youcook2", "YouCook2's captioned steps, for dense captioning"),
    "activitynet": ("mmsi.importers.temporal.activitynet", "ActivityNet Captions, for dense captioning"),
    "timeit": ("mmsi.importers.temporal.timeit", "TimeIT's instructions, for any temporal task"),
}
