from .classifier import ConvNetClassifier as ConvNetClassifier
from .comparison import Comparison as Comparison
from .comparison import baselines as baselines
from .comparison import compare as compare
from .images import FeatureImages as FeatureImages
from .vote import SoftVote as SoftVote
