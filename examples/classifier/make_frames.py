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
    x, y = chance.randint(330, 380), chance.randint(10, 40)
    draw.line([x + 40, y, x + 40, HEIGHT - 40], "dimgray", 12)
    draw.rounded_rectangle([x, y, x + 80, y + 220], 14, (25, 25, 25), "gold", 3)
    lit = chance.randrange(3)
    for place, colour in enumerate(["red", "orange", "springgreen"]):
        centre = x + 40, y + 42 + 68 * place
        draw.circle(centre, 27, colour if place == lit else (60, 60, 60), "black", 3)
    grain = Image.frombytes("L", frame.size, chance.randbytes(WIDTH * HEIGHT)).convert("RGB")
    return Image.blend(frame, grain, chance.uniform(0.02, 0.1))


if __name__ == "__main__":
    Path("frames").mkdir(exist_ok=True)
    for number in range(50):
        scene(random.Random(number)).save(f"frames/{number:02}.jpg", quality=85)
