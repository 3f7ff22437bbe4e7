/* usage: inlined MILLISECONDS     A C++ program that spends its time in inlined functions, and in the C
 * library. */
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <vector>

namespace shapes
{

static volatile long sink;

template <typename Number> struct Box {
	__attribute__((always_inline)) static void spin(Number rounds)
	{
		for (Number i = 0; i < rounds; i++)
			sink = sink * 3 + 1;
	}
};

__attribute__((always_inline)) inline void middle(int rounds)
{
	Box<int>::spin(rounds);
	sink = 0;
}

__attribute__((noinline)) void outer(int rounds)
{
	middle(rounds);
	sink = 1;
}

struct Dice {
	int operator()() const
	{
		return static_cast<int>(random() % 1000);
	}
};

static int compare(const void *left, const void *right)
{
	return *static_cast<const int *>(left) - *static_cast<const int *>(right);
}

__attribute__((noinline)) void sort_twice()
{
	std::vector<int> numbers(2000);

	std::generate(numbers.begin(), numbers.end(), Dice());
	std::vector<int> copy = numbers;
	std::sort(numbers.begin(), numbers.end());
	qsort(copy.data(), copy.size(), sizeof(int), compare);
	sink = numbers[0] + copy[0];
}

} // namespace shapes

int main(int argc, char **argv)
{
	long milliseconds = argc > 1 ? strtol(argv[1], nullptr, 10) : 0;

	while (clock() / (CLOCKS_PER_SEC / 1000) < milliseconds) {
		shapes::outer(200000);
		shapes::sort_twice();
	}
	return 0;
}
