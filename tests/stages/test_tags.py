import pytest

from cascadekit import Regressor, Selector, Stage, Tags, component


def test_a_stage_that_declares_nothing_has_the_defaults():
    assert Stage().tags == Tags()


def test_tags_are_declared_by_attribute_property_or_parameter_and_inherited():
    @component
    class Declares(Selector):
        trains_on_folds: int | None = None
        reads_table = False

        @property
        def uses_splits(self):
            return not self.uses_names

    assert Declares(trains_on_folds=2).tags == Tags(
        lazy=False, trains_on_folds=2, reads_table=False, uses_splits=False
    )


def test_a_tag_reads_as_an_attribute_and_follows_an_assignment():
    stage = Regressor()
    assert stage.has_probabilities is True
    stage.has_probabilities = False
    assert stage.tags.has_probabilities is False


def test_other_attributes_are_still_missing():
    with pytest.raises(AttributeError, match="'Regressor' object has no attribute 'use_splits'"):
        Regressor().use_splits  # noqa: B018


def test_a_tag_that_is_not_declared_reads_as_its_default_on_the_class():
    assert Regressor.uses_splits is True
    assert Stage.trains_on_folds is None
