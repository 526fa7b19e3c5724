"""Evaluate the bundled demo in this process, and read its tables: python examples/evaluate_demo.py [OUTPUT]"""

import sys

import mmsi

# Gold cues and the turn-taking rules need no model. Leave both out to perceive the cues and ask the reasoner.
run = mmsi.evaluate(output=[*sys.argv[1:], "runs/example"][0], executor="local", cues="gold", reasoner="turn-taking")
print(f"Mean accuracy: {run.metrics['accuracy']['mean']:.1f}%")

for row in mmsi.open_run(run.uri).table("answers").to_pylist():
    print(f"{row['sample_id']}: {row['last_speaker']} means {row['answer']}")
