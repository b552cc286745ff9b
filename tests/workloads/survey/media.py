"""Writes moving patterns with some noise, for codecs to work on: video, picture or sound."""

import math
import random
import struct
import sys
import wave

out = sys.stdout.buffer
random.seed(1)


def texture(length):
    return bytes(int(110 + 60 * math.sin(at / 23) + 40 * math.sin(at / 5.3)) + random.randrange(12)
                 for at in range(length))


def plane(source, width, height, shift):
    starts = ((row * 3 + shift * (1 + row // 60)) % width for row in range(height))
    return b"".join(source[start:start + width] for start in starts)


if sys.argv[1] == "video":
    luma, chroma = texture(1280), texture(640)
    out.write(b"YUV4MPEG2 W640 H360 F25:1 Ip A1:1 C420jpeg\n")
    for frame in range(120):
        out.write(b"FRAME\n" + plane(luma, 640, 360, frame) + plane(chroma, 320, 180, frame) * 2)
elif sys.argv[1] == "picture":
    out.write(b"P6 4000 3000 255\n" + plane(texture(24000), 12000, 3000, 7))
else:
    second = b"".join(struct.pack("<h", (level - 110) * 200) for level in texture(88200))
    with wave.open(out, "wb") as sound:
        sound.setparams((2, 2, 44100, 0, "NONE", ""))
        sound.writeframes(second * 60)
