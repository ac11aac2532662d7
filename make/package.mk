PREFIX ?= /usr/local

.PHONY: install package docs

install: all
	cmake --install build --prefix "$(PREFIX)"

package: all
	@scripts/install-packages package
	cpack --config build/CPackConfig.cmake
	@rm -rf build/packages/_CPack_Packages

docs: all
	cp build/described/commands.md docs/commands.md
