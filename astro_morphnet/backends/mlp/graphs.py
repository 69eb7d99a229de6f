from .keras_model import minibatch_loop

__all__ = ["minibatch_loop"]
