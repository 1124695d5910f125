# Every sub-band is heard.
