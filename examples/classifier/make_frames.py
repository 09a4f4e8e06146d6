"""Draws 50 road scenes into `frames/`, as a vehicle's camera might send them."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

WIDTH, HEIGHT, HORIZON = 640, 360, 170


def scene(chance):
    frame = Image.new("RGB", (WIDTH, HEIGHT), (120, 170, chance.randint(200, 255)))
    draw = ImageDraw.Draw(frame)
    draw.rectangle([0, HORIZON, WIDTH, HEIGHT], (70, chance.randint(100, 150), 60))
    draw.polygon([(300, HORIZON), (340, HORIZON), (WIDTH, HEIGHT), (0, HEIGHT)], (70, 70, 75))
    for y in range(HORIZON + 10, HEIGHT, 40):
        draw.line([320, y, 320, y + 20], "white", y // 60)
    x, y = chance.randint(440, 580), chance.randint(20, 60)
    draw.line([x + 20, y, x + 20, HEIGHT - 90], "dimgray", 6)
    draw.rounded_rectangle([x, y, x + 40, y + 110], 8, "black")
    lit = chance.randrange(3)
    for place, colour in enumerate(["red", "orange", "lime"]):
        draw.circle([x + 20, y + 21 + 34 * place], 13, colour if place == lit else (45, 45, 45))
    grain = Image.frombytes("L", frame.size, chance.randbytes(WIDTH * HEIGHT)).convert("RGB")
    return Image.blend(frame, grain, chance.uniform(0.02, 0.1))


if __name__ == "__main__":
    Path("frames").mkdir(exist_ok=True)
    for number in range(50):
        scene(random.Random(number)).save(f"frames/{number:02}.jpg", quality=85)
