# Installing, and the tarball of the source.

SCDOC ?= scdoc
# Debian's zsh looks in another folder for those of packages.
ZSH_COMPLETIONS ?= share/zsh/site-functions

INSTALLED_BINARY = $(DESTDIR)$(PREFIX)/bin/hostprof
INSTALLED_FOR_BASH = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/hostprof
INSTALLED_FOR_ZSH = $(DESTDIR)$(PREFIX)/$(ZSH_COMPLETIONS)/_hostprof
INSTALLED_MAN_PAGE = $(DESTDIR)$(PREFIX)/share/man/man1/hostprof.1
INSTALLED_UNIT = $(DESTDIR)$(PREFIX)/lib/systemd/system/hostprof.service

install: $(BUILD)/hostprof
	install -D -m 755 $< "$(INSTALLED_BINARY)"
	install -D -m 644 completion/hostprof.bash "$(INSTALLED_FOR_BASH)"
	install -D -m 644 completion/hostprof.zsh "$(INSTALLED_FOR_ZSH)"
	install -D -m 644 deploy/systemd/hostprof.service "$(INSTALLED_UNIT)"
ifneq ($(shell command -v $(SCDOC)),)
	install -D -m 644 /dev/null "$(INSTALLED_MAN_PAGE)"
	$(SCDOC) <docs/hostprof.1.scd >"$(INSTALLED_MAN_PAGE)"
else
	@echo "make: the man page is left out; install scdoc to have it" >&2
endif

uninstall:
	rm -f "$(INSTALLED_BINARY)" "$(INSTALLED_FOR_BASH)" "$(INSTALLED_FOR_ZSH)" \
		"$(INSTALLED_MAN_PAGE)" "$(INSTALLED_UNIT)"

RELEASE := hostprof-$(VERSION)

# Times come from the commit, and the settings keep the user's own out of the bytes.
dist:
	@test -e .git || { echo "make: a tarball is made from a git clone" >&2; exit 1; }
	@$(call need,git,git --version,apt-get install git)
	@mkdir -p $(BUILD)
	git -c core.autocrlf=false -c tar.umask=022 -c tar.tar.gz.command='gzip -cn9' \
		archive --prefix=$(RELEASE)/ --output=$(BUILD)/$(RELEASE).tar.gz HEAD
	@test -z "$$(git --no-optional-locks status --porcelain)" || \
		echo "make: what is not committed is left out of the tarball" >&2

.PHONY: install uninstall dist
