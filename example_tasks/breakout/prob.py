"""A policy for Atari Breakout, played in the Arcade Learning Environment. Needs `pip install ale-py`."""

import numpy as np
from ale_py import Action, ALEInterface, LoggerMode, roms

from aide_tree import BaseProblem

DECISIONS = 3000  # In a game. Each lasts two frames.
STICKY = 0.25  # How often the last move is repeated whatever the policy says, so that games differ.
MOVES = {-1: Action.LEFT, 0: Action.NOOP, 1: Action.RIGHT}

TEMPLATE = '''
FORESIGHT = 0.0  # tune: 0.0..1.2
BRAKE = 0.0  # tune: 0.0..2.0
SLACK = 8.0  # tune: 0.0..10.0


def move(ball_x: int, ball_y: int, ball_dx: int, ball_dy: int, paddle_x: int, paddle_dx: int) -> int:
    """Return -1 to move the paddle left, 1 to move it right or 0 to leave it.

    Positions are in pixels, with y growing downwards. The walls are at x = 8 and x = 152. The paddle
    is 16 wide, has its middle at `paddle_x` and its top at y = 189, and drifts on after a move.
    The `_dx` and `_dy` values are the changes since the last call, two frames ago.
    """
    calls_to_land = max(189 - ball_y, 0) / ball_dy if ball_dy > 0 else 0
    ahead = ball_x + FORESIGHT * ball_dx * calls_to_land
    target = 152 - abs((ahead - 8) % 288 - 144)  # After bouncing off the walls.
    gap = target - paddle_x - BRAKE * paddle_dx
    return 0 if abs(gap) <= SLACK else 1 if gap > 0 else -1
'''


def switch_on():
    ALEInterface.setLoggerMode(LoggerMode.Error)
    game = ALEInterface()
    game.setInt("random_seed", 1)
    game.setFloat("repeat_action_probability", 0)  # `play` does this, from each game's own seed.
    game.loadROM(roms.get_rom_path("breakout"))
    return game


def play(game, policy, seed):
    game.reset_game()
    points, action, before = 0, Action.NOOP, None
    for sticks in np.random.default_rng(seed).random(DECISIONS) < STICKY:
        memory = game.getRAM().tolist()
        x, y, paddle = memory[99] - 49, memory[101] + 9, memory[72] - 39
        if memory[101] == 0:  # No ball is in play.
            wanted, before = Action.FIRE, None
        else:
            old_x, old_y, old_paddle = before or (x, y, paddle)
            wanted = MOVES[policy(x, y, x - old_x, y - old_y, paddle, paddle - old_paddle)]
            before = x, y, paddle
        action = action if sticks else wanted
        points += game.act(action) + game.act(action)
        if game.game_over():
            break
    return points


class Breakout(BaseProblem):
    template_program = TEMPLATE
    task_description = (
        f"Steer the paddle in Atari Breakout. A game ends after five lost balls or {DECISIONS} decisions. "
        "One move in four is ignored and the move before it repeated. Higher bricks are worth more. "
        "The score is minus the mean points of a game."
    )

    def __init__(self, seeds=range(3)):
        super().__init__(timeout=30)
        self.seeds = seeds

    def evaluate_program(self, program_str, callable_func):
        game = switch_on()
        return -float(np.mean([play(game, callable_func, seed) for seed in self.seeds]))

    def held_out(self):
        return Breakout(seeds=range(100, 105))
