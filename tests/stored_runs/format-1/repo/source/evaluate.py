from knob import VALUE

print("score:", 100 - (VALUE - 7) ** 2)
