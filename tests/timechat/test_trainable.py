import pytest

from mmsi.errors import Refusal
from mmsi.reasoning.conversation import Request
from mmsi.records import Event
from mmsi.training.examples import Example
from tests.support.tiny_timechat import prompt, question, settings

pytestmark = pytest.mark.slow

EXAMPLE = Example(prompt(question()), "2.5 - 7.5 seconds", None)


def trainable_for(model, **values):
    import torch

    from operators.runtime import Runtime
    from operators.training.trainable import defaults_of, trainable_of

    torch.manual_seed(0)
    defaults = {f"training__{name}": value for name, value in defaults_of("timechat").items()}
    return trainable_of("timechat")(settings(model, **defaults | values), Runtime())


def loss_of(trainable):
    trainable.set_training(False)
    return trainable.loss([trainable.prepare(EXAMPLE)])[0].item()


@pytest.fixture(scope="module")
def trained(small, tmp_path_factory):
    """A trainable that has learnt one answer by heart, the names of the weights that moved, and its adapter."""
    import torch

    trainable, folder = trainable_for(small, timechat__window=2, timechat__stride=2), tmp_path_factory.mktemp("adapter")
    first = {name: weight.clone() for name, weight in trainable.model.named_parameters()}
    optimiser, batch = torch.optim.Adam(trainable.model.parameters(), 4e-3, fused=True), [trainable.prepare(EXAMPLE)]
    trainable.set_training(False)
    for _ in range(50):
        trainable.loss(batch)[0].backward()
        optimiser.step()
        optimiser.zero_grad()
    trainable.save(folder)
    return (
        trainable,
        {name for name, weight in trainable.model.named_parameters() if not weight.equal(first[name])},
        folder,
    )


def test_the_connector_and_the_lora_of_attention_learn_and_nothing_else(trained):
    trainable, moved, _ = trained
    lora = {
        f"language.model.layers.{layer}.self_attn.{part}_proj.lora_{side}.default.weight"
        for layer in range(2)
        for part in "qkvo"
        for side in "AB"
    }
    connector = {f"connector.{name}" for name in trainable.model.connector.state_dict()}
    # A key's bias shifts all of a query's scores alike, so nothing need move it.
    assert lora | {name for name in connector if not name.endswith("key.bias")} <= moved <= lora | connector


def test_the_adapter_answers_as_it_was_trained_and_leaves_other_tasks_alone(trained, small, load):
    from operators.reasoning.operator import Reason
    from operators.runtime import Runtime

    trainable, _, adapter = trained
    questions = [question(), question(task="highlights")]
    chosen = settings(small, reasoning__adapters__grounding=str(adapter), timechat__max_new_tokens=20)
    tuned, other = Reason(chosen, Runtime())(questions)
    assert tuned.answer.events == (Event(2.5, 7.5),)
    (untuned,) = load(timechat__max_new_tokens=20)([Request(prompt(questions[1]))])
    assert other.answer.raw == untuned.drafts[0].text
    assert trainable.backend()([Request(EXAMPLE.prompt)])[0].drafts[0].text.startswith("2.5 -")


def test_the_adapter_brings_its_window_unless_a_setting_says_otherwise(trained, load):
    details = load(reasoning__adapter=str(trained[2]), timechat__stride=1).details
    assert (details["window"], details["stride"]) == (2, 1)


def test_training_goes_on_from_an_adapter_at_its_rank(trained, small):
    trainable, _, adapter = trained
    assert loss_of(trainable_for(small, reasoning__adapter=str(adapter))) == pytest.approx(loss_of(trainable), rel=1e-4)
    with pytest.raises(Refusal, match=r"--set training\.rank=32 --set training\.alpha=32"):
        trainable_for(small, reasoning__adapter=str(adapter), training__rank=4)


def test_in_half_precision_what_learns_stays_in_float32_and_goes_on_after_a_validation(small):
    import torch

    trainable = trainable_for(small, reasoning__dtype="bfloat16")
    trainable.set_training(False)
    assert trainable.backend()([Request(EXAMPLE.prompt)])[0].drafts
    trainable.set_training(True)
    trainable.model.language.activation_checkpointing_enable()  # As on a GPU.
    learning = [weight for weight in trainable.model.parameters() if weight.requires_grad]
    gradients = torch.autograd.grad(trainable.loss([trainable.prepare(EXAMPLE)])[0], learning)
    assert trainable.model.language.lm_head.weight.dtype == torch.bfloat16
    assert all(gradient.dtype == torch.float32 and gradient.isfinite().all() for gradient in gradients)


def test_the_default_schedule_is_the_papers(small):
    from mmsi.training.plan import TrainingPlan
    from operators.training.trainable import defaults_of

    chosen = settings(small, **{f"training__{name}": value for name, value in defaults_of("timechat").items()})
    plan = TrainingPlan("all", chosen, (None,) * 32_000, (), "", {})
    assert plan.steps == 3000
    assert [plan.learning_rate(step) for step in (0, 600, 2999)] == pytest.approx([1e-6, 3e-5, 1e-5], rel=0.05)
