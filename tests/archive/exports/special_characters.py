KEY = '-ニュース/50% "off" #1?\n001  a,b&c.mp4'
TEXT = '=1+1 --> <b>"Tom"</b> &amp; 東京, 🎬'
