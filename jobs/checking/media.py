"""Decoding a corpus's clips and references, in a child process that a bad file may crash or hang."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from tqdm import tqdm

from mmsi import storage
from mmsi.chunking.planning import chunks
from mmsi.corpus import Corpus
from mmsi.corpus.problems import Problems, counted
from mmsi.errors import SampleError
from mmsi.records import Failure
from mmsi.run.index import SampleIndex
from mmsi.settings import Settings
from operators.execution.batch import OperatorSpec, parts_of
from operators.execution.isolation import Died, Hung, Isolated

_OPERATOR = "operators.decode.checking:CheckMedia"


def check_media(corpus: Corpus, settings: Settings, say: Callable[[str], None]) -> None:
    """Says each warning, and raises one `Refusal` with all that cannot be decoded."""
    problems = Problems()
    with closing(SampleIndex()) as index, closing(Isolated(OperatorSpec.of("decode", _OPERATOR, settings))) as child:
        index.add_samples((sample, sample.clip.video is not None) for sample in corpus.samples())
        files = dict.fromkeys(
            (kind, file)
            for scene in index.scenes()
            for who in corpus.participants(scene)
            for kind, own in (("voice", who.voices), ("image", who.images))
            for file in own
        )
        for kind, file in files:
            if isinstance(found := _tried(child, (kind, file)), str):
                problems.add(corpus.references_table or "", None, kind, found)
        said: set[tuple[str | None, str]] = set()
        with tqdm(desc="Decoding", total=index.count(), unit="sample", disable=None, ascii=True, leave=False) as bar:
            for chunk in chunks(index.pending(), corpus.participants):
                outcomes = [(chunk, _tried(child, chunk))]
                if isinstance(outcomes[0][1], str) and len(chunk.clips) > 1:
                    outcomes = [(part, _tried(child, part)) for part in parts_of(chunk)]
                for part, found in outcomes:
                    if isinstance(found, str):
                        problems.add(corpus.manifest, index.sample(part.clips[0].sample_id).row, "media", found)
                        continue
                    for message in found:
                        if (chunk.video, message) not in said:
                            said.add((chunk.video, message))
                            say(storage.redact(f"Warning: {chunk.video}: {message}"))
                bar.update(len(chunk.clips))
        problems.refuse_if_any()
        say(f"Decoded {counted(index.count(), 'clip')} and {counted(len(files), 'reference file')}.")


def _tried(child: Isolated, item: Any) -> list[str] | str:
    """The item's warnings, or why it cannot be decoded."""
    try:
        outcome = child([item])
    except (Died, Hung) as error:
        outcome = Failure("decode", str(error))
    if isinstance(outcome, Failure):
        return f"{item[1] if isinstance(item, tuple) else item.video} cannot be decoded: {outcome.reason}"
    return str(outcome[0]) if isinstance(outcome[0], SampleError) else outcome[0]
