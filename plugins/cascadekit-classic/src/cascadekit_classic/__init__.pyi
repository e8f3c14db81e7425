from .dtnb import DTNB as DTNB
from .local import LocallyWeightedRegression as LocallyWeightedRegression
from .m5p import M5P as M5P
from .nbtree import NBTree as NBTree
from .tables import DecisionTable as DecisionTable
from .tables import DecisionTableClassifier as DecisionTableClassifier
from .via_regression import ClassificationViaRegression as ClassificationViaRegression
