"""Registers the stages by import string, so that listing plugins imports none of them."""

from cascadekit_registry import Register, hookimpl

CASCADEKIT_CONTRACT = 1


@hookimpl
def register_stages(register: Register) -> None:
    register("feature_images", "cascadekit_imaging.images:FeatureImages")
    register("convnet", "cascadekit_imaging.classifier:ConvNetClassifier")
    register("soft_vote", "cascadekit_imaging.vote:SoftVote")
