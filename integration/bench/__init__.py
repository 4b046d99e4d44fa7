"""The benchmarks behind `./dev bench`. docs/speed.md has the method, and ../README.md how to add a case."""
