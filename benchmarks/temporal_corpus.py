"""Write a corpus that asks all six temporal tasks of the two clips from Tears of Steel in the `bridge` test corpus."""

import argparse

from mmsi import storage
from mmsi.corpus.writing import write_samples
from mmsi.records import Clip, Event, Sample
from mmsi.tasks import TASKS, temporal_tasks

# The spans are model-labelled, from frames one or two seconds apart.
_QUERIES = {
    "bridge": ("the woman raises her robot hand", Event(7.5, 11.9)),
    "teaser": ("a man and a woman talk on a bridge", Event(19.0, 35.0)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("media", help="the folder with bridge.mp4 and teaser.mp4")
    parser.add_argument("output", help="where the corpus goes; each video is a split")
    arguments = parser.parse_args()
    samples = []
    for name, (query, span) in _QUERIES.items():
        video = storage.join(storage.absolute(arguments.media), f"{name}.mp4")
        for task in (TASKS[each] for each in temporal_tasks(TASKS)):
            clip = Clip(f"{name}-{task.name}", name, task.name, video, query=query if task.needs_query else None)
            gold = (span,) if task.answer == "span" else ()
            samples.append(Sample(clip, 0, name, extra={"label_source": "model-labelled"}, events=gold))
    print(write_samples(arguments.output, samples))


if __name__ == "__main__":
    main()
