#!/bin/sh
# Starts a Chromium whose Debian packages were unpacked beside this script, with the libraries and fonts that came with them.
here=$(dirname "$0")
libraries=$(echo "$here"/usr/lib/*-linux-* "$here"/usr/lib/*-linux-*/pulseaudio "$here"/lib/*-linux-* | tr ' ' :)
echo "<fontconfig><dir>$here/usr/share/fonts</dir><cachedir>$here/fonts</cachedir></fontconfig>" >"$here/fonts.$$" && mv "$here/fonts.$$" "$here/fonts.conf"
LD_LIBRARY_PATH=$libraries FONTCONFIG_FILE=$here/fonts.conf exec "$here/usr/lib/chromium/chromium" "$@"
