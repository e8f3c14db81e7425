"""Each check fails an equation that has its fault."""

import numpy as np
import pytest

from cascadekit import DiffusionModel, ParameterError
from cascadekit.testing import CheckError, check_diffusion_model
from cascadekit.testing.diffusion import CHECKS


def model_of(equation, **declared):
    members = {"parameters": {"k": (0, np.inf)}, "release": staticmethod(equation), **declared}
    return type("Equation", (DiffusionModel,), members)()


def sound(t, k):
    return t / (k + t)


def overwrites(t, k):
    t /= k + t
    return t


def with_a_lambda():
    model = model_of(sound)
    model.link = lambda t: t
    return model


FAULTY = [
    (model_of(lambda t, rate: t), "declarations", "must take the time, then k"),
    (model_of(overwrites), "inputs", "wrote to the times"),
    (model_of(lambda t, k: sound(t / t.max(), k)), "batch", "depends on the other points"),
    (model_of(lambda t, k: 1 - np.sqrt(1 - k * t)), "defined", "It gives nan at t="),
    (model_of(lambda t, k: (1 + t) / (1 + k + t)), "start", "at t=0, k="),
    (model_of(lambda t, k: 100 * sound(t, k)), "range", "Return a fraction"),
    (model_of(lambda t, k: k * t * np.exp(-k * t)), "rising", "cannot fall"),
    (model_of(lambda t, k: -k * t, amounts=("k",)), "rising", "cannot fall"),
    (model_of(lambda t, k: sound(t, 1)), "parameters", "'k' has no effect"),
    (with_a_lambda(), "saving", ".link is <function"),
]


@pytest.mark.parametrize(("model", "check", "words"), FAULTY, ids=[row[1] for row in FAULTY])
def test_a_fault_fails_its_check_alone(model, check, words):
    with pytest.raises(CheckError) as failed:
        check_diffusion_model(model)
    assert list(failed.value.failures) == [check]
    assert words in failed.value.failures[check]


def test_every_check_has_a_faulty_equation():
    assert {check for _, check, _ in FAULTY} == {"declarations", *CHECKS}


def test_sound_equations_pass_as_instances_classes_and_names():
    for model in (model_of(sound), type(model_of(sound)), "weibull"):
        assert check_diffusion_model(model) is None
    with pytest.raises(ParameterError, match="needs a DiffusionModel"):
        check_diffusion_model(sound)
