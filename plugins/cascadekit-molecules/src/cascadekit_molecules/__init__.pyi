from .featurizers import Descriptors as Descriptors
from .featurizers import Fingerprints as Fingerprints
