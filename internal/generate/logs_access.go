package generate

import (
	"io"
	"strconv"
	"time"
)

var (
	// In a page, %n is a number that belongs to it, %w a word and %x a hash.
	pages = []string{
		"/products/%n", "/api/v1/orders/%n", "/static/js/app.%x.js", "/images/catalog/%w/%n.jpg",
		"/search?q=%w&page=%n", "/api/v1/users/%n/cart", "/blog/%w-%w-guide", "/static/css/%w.%x.css",
		"/category/%w?sort=price&utm_source=newsletter",
	}
	frontPages = []string{"/", "/api/v1/session", "/favicon.ico", "/healthz", "/login", "/checkout", "/robots.txt", "/wp-login.php"}
	pageWords  = []string{"garden", "kitchen", "audio", "camping", "cycling", "lighting", "office", "coffee", "tools", "winter", "travel"}
	referers   = []string{
		"-", "https://shop.example.com/", "https://shop.example.com/category/kitchen?sort=price", "https://www.google.com/",
		"https://shop.example.com/search?q=coffee&page=2", "https://duckduckgo.com/", "https://news.example.org/2026/best-camping-gear",
	}
	userAgents = []string{
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.1 Mobile/15E148 Safari/604.1",
		"Mozilla/5.0 (Linux; Android 14; Pixel 8) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0.6723.102 Mobile Safari/537.36",
		"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.6 Safari/605.1.15",
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36 Edg/131.0.2903.70",
		"Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0",
		"Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
		"curl/8.5.0",
		"python-requests/2.32.3",
	}
	// agentShares repeats each index of userAgents by how common the agent is.
	agentShares = []byte{0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8}
	// statusShares are in thousandths.
	statusShares = []struct{ status, share int }{
		{200, 800}, {304, 70}, {404, 45}, {302, 25}, {301, 15}, {204, 10}, {401, 8},
		{403, 7}, {500, 7}, {499, 4}, {502, 4}, {400, 2}, {503, 2}, {429, 1},
	}
)

// AccessLog writes a web server's log in the combined format, about 225 bytes a
// record. There is about one client for every 20 records. As in real logs, a
// slow request is written after later ones.
func AccessLog(to io.Writer, o Options) error {
	w := newLogWriter(o)
	clients, pageCount := o.Records/16+4, o.Records/100+len(frontPages)
	return w.writeLog(to, func(dst []byte, at time.Time) []byte {
		client := w.skewed(clients)
		dst = append(appendClient(dst, client), " - "...)
		if client%40 == 7 {
			dst = strconv.AppendInt(append(dst, "user"...), int64(client), 10)
		} else {
			dst = append(dst, '-')
		}
		if w.IntN(10) == 0 {
			at = at.Add(-min(time.Duration(w.Int64N(int64(5*time.Second))), at.Sub(o.Start)))
		}
		dst = at.AppendFormat(dst, ` [02/Jan/2006:15:04:05 -0700] "`)

		method := "GET "
		if w.IntN(8) == 0 {
			method = w.oneOf([]string{"POST ", "HEAD ", "PUT ", "DELETE "})
		}
		page := w.skewed(pageCount)
		dst = appendPage(append(dst, method...), page)
		dst = append(dst, w.oneOf([]string{` HTTP/1.1" `, ` HTTP/2.0" `})...)

		status := w.status()
		dst = append(strconv.AppendInt(dst, int64(status), 10), ' ')
		switch status {
		case 204, 304, 499:
			dst = append(dst, '-')
		case 200:
			usual := 300 << (scramble(page) >> 20 % 10)
			dst = strconv.AppendInt(dst, int64(usual+w.IntN(usual/4)), 10)
		default:
			dst = strconv.AppendInt(dst, int64(140+w.IntN(450)), 10)
		}
		dst = append(append(append(dst, ` "`...), w.oneOf(referers)...), `" "`...)
		return append(append(dst, userAgents[agentShares[scramble(client)>>16%uint64(len(agentShares))]]...), '"')
	})
}

func appendPage(dst []byte, rank int) []byte {
	if rank < len(frontPages) {
		return append(dst, frontPages[rank]...)
	}
	h := scramble(rank)
	return appendTemplate(dst, pages[h%uint64(len(pages))], func(dst []byte, code byte) []byte {
		switch h >>= 8; code {
		case 'n':
			return strconv.AppendUint(dst, h%100_000, 10)
		case 'x':
			return strconv.AppendUint(dst, h&0xffffffff, 16)
		}
		return append(dst, pageWords[h%uint64(len(pageWords))]...)
	})
}

func (w logWriter) status() int {
	i := 0
	for left := w.IntN(1000); left >= statusShares[i].share; i++ {
		left -= statusShares[i].share
	}
	return statusShares[i].status
}
