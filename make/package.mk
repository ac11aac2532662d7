PREFIX ?= /usr/local

.PHONY: install package docs

# The manifest is removed first, since after `sudo make install` it is root's. Only some shells
# expand the ~ in PREFIX=~/DIR.
install: all
	@rm -f build/install_manifest.txt
	cmake --install build --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"
	@[ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || ldconfig || true

package: all
	@scripts/install-packages package
	@rm -f build/install_manifest.txt
	cpack --config build/CPackConfig.cmake
	@rm -rf build/packages/_CPack_Packages

docs: all
	cp build/described/commands.md docs/commands.md
