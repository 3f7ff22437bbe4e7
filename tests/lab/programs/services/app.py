"""Known work in Python: two threads, a generator, and a function that C calls back.

With an argument it profiles itself, and prints the functions of its own that take the most time.
"""
import cProfile
import pstats
import sys
import threading


def warm_up():
    return sum(i * i for i in range(20000))


def checksum(count):
    total = 0
    for i in range(count):
        total = (total * 31 + i) % 1000003
    return total


def größe(item):
    return checksum(1500) + item


def batches():
    while True:
        yield sorted(range(20), key=größe)


class Server:
    def descend(self, depth):
        return self.descend(depth - 1) if depth else checksum(30000)

    def handle(self, rounds):
        while rounds:
            self.descend(2)
            rounds -= 1


def background():
    for _ in batches():
        pass


def main():
    warm_up()
    if len(sys.argv) > 1:
        profile = cProfile.Profile()
        profile.runcall(Server().handle, 3)
        (path, _, name), _ = max(pstats.Stats(profile).stats.items(), key=lambda item: item[1][2])
        print(name, path)
        return
    print("warm", flush=True)
    threading.Thread(target=background).start()
    Server().handle(-1)


main()
