// Passes a pick on to the editor's tab, for a page that has no way of its own to reach it.
new BroadcastChannel("picked").postMessage(JSON.parse(decodeURIComponent(location.hash.slice(1))));
close();
