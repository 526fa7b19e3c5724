"""The formats of `mmsi export`.

A format is a module with `add_options(parser)` and `export(arguments) -> list[str]`, the files written.
`arguments.source` and `arguments.output` are absolute. Only the chosen format's module is imported.
"""

FORMATS = {
    "vtt": ("jobs.exports.webvtt", "WebVTT subtitles with voice tags, a file a recording"),
    "srt": ("jobs.exports.subrip", "SubRip subtitles with speakers' names, a file a recording"),
    "rttm": ("jobs.exports.rttm", "who spoke when, for diarisation tools"),
    "csv": ("jobs.exports.spreadsheets", "turns, answers and boxes, safe to open in a spreadsheet"),
    "preview": ("jobs.exports.preview", "a video a recording, with names, boxes and subtitles burnt in"),
    "llama-factory": ("jobs.exports.llama_factory", "a corpus as a training set for LLaMA-Factory"),
    "timeit": ("jobs.exports.timeit", "a corpus's temporal samples as TimeIT instructions"),
    "vllm": ("jobs.exports.vllm", "a LoRA adapter for Qwen2.5-Omni, under the names that vLLM loads"),
}
ALIASES = {"webvtt": "vtt"}
