PREFIX ?= /usr/local

.PHONY: install package docs

# The manifest is removed first, since after `sudo make install` it is root's. Only some shells
# expand the ~ in PREFIX=~/DIR.
install: all
	@rm -f build/install_manifest.txt
	cmake --install build --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"
	@[ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || ldconfig || true

# CPack would overwrite the manifest of the last installation.
package: all
	@scripts/install-packages package
	@mv -f build/install_manifest.txt build/install_manifest.kept 2>/dev/null || true
	cpack --config build/CPackConfig.cmake; status=$$?; rm -f build/install_manifest.txt; \
	    mv build/install_manifest.kept build/install_manifest.txt 2>/dev/null; exit $$status
	@rm -rf build/packages/_CPack_Packages

docs: all
	cp build/described/commands.md docs/commands.md
