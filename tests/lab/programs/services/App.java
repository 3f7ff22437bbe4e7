/** Known work for a JVM. Nothing is inlined that the lab's flags do not allow. */
public final class App {
	private static long sink;

	private App() {
	}

	static long warmUp(int count) {
		long total = 0;
		for (int i = 0; i < count; i++) {
			total += Integer.toString(i).length();
		}
		return total;
	}

	static long checksum(int count) {
		long total = 0;
		for (int i = 0; i < count; i++) {
			total = (total * 31 + i) % 1000003;
		}
		return total;
	}

	static void handle() {
		for (int i = 0; i < 20; i++) {
			sink += checksum(2000);
		}
	}

	public static void main(String[] arguments) {
		sink = warmUp(5000);
		for (int round = 0;; round++) {
			handle();
			if (round == 3000) {
				System.out.println("warm");
			}
		}
	}
}
