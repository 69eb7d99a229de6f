"""Hubble types with calibrated uncertainties for galaxy tables."""

from .errors import *  # noqa: F403
from .evaluation import Evaluation
from .flags import Flag
from .io import read, register_readers, write
from .model import Model, load_model
from .version import __version__
from .workflows.classification import classify, extract
from .workflows.training import cross_validate, evaluate, train

register_readers()
