.PHONY: all checked clean

all:
	@cmake -S . -B build -G Ninja >/dev/null
	@cmake --build build

checked:
	@cmake -S . -B build/checked -G Ninja -DCMAKE_BUILD_TYPE=Debug -DTARN_TESTS=ON \
		-DTARN_SANITIZE=address,undefined >/dev/null
	@cmake --build build/checked

clean:
	rm -rf build
