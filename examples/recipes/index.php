<?php
// A PHP page over plain HTTP. It needs PAGEBANDIT_URL and PAGEBANDIT_KEY.

/** The visit's id and the page's values, which are $control if no answer comes in time. */
function pagebandit_decide(string $experiment, array $control): array
{
    $visitor = $_COOKIE['pb_visitor'] ?? '';
    // Only an id of our own form is taken, so that nobody can pose as a customer.
    if (!is_string($visitor) || !preg_match('/^[0-9a-f-]{32,36}$/D', $visitor)) {
        $visitor = $_COOKIE['pb_visitor'] = bin2hex(random_bytes(16));
    }
    $kept = ['expires' => time() + 180 * 86400, 'path' => '/', 'samesite' => 'Lax'];
    setcookie('pb_visitor', $visitor, $kept);
    header('Cache-Control: private, no-cache');

    $query = $_SERVER['QUERY_STRING'] ?? '';
    $question = [
        'visitor' => $visitor,
        'confirm' => true,
        'user_agent' => $_SERVER['HTTP_USER_AGENT'] ?? '',
        'accept_language' => $_SERVER['HTTP_ACCEPT_LANGUAGE'] ?? '',
        'address' => $_SERVER['REMOTE_ADDR'] ?? '',
        'arrival' => ['query' => $query, 'referrer' => $_SERVER['HTTP_REFERER'] ?? ''],
        'preview_link' => ($_GET['pb_preview'] ?? 'off') !== 'off' ? $query : '',
    ];
    $url = getenv('PAGEBANDIT_URL') . "/v1/experiments/$experiment/decide";
    $text = @file_get_contents($url, false, stream_context_create(['http' => [
        'method' => 'POST',
        'header' => ['Authorization: Bearer ' . getenv('PAGEBANDIT_KEY'), 'Content-Type: application/json'],
        'content' => json_encode($question, JSON_INVALID_UTF8_SUBSTITUTE),
        'timeout' => 0.5,
    ]]));
    $answer = json_decode((string) $text, true);
    if (!isset($answer['visit'])) {
        error_log('pagebandit: ' . (error_get_last()['message'] ?? 'no answer'));
        return ['uncounted', $control];
    }
    // A variant of {} leaves the page as it is.
    return [$answer['visit'], array_filter($answer['values'], fn ($value) => $value !== []) + $control];
}

[$visit, $values] = pagebandit_decide('spring-sale', ['title' => 'Spring sale']);
?>
<!doctype html><h1><?= htmlspecialchars($values['title']) ?></h1>
<meta data-pagebandit-visit="<?= htmlspecialchars($visit) ?>">
<script>(function shown() {
  if (document.hidden) return document.addEventListener("visibilitychange", shown, { once: true });
  const body = JSON.stringify({ visit: <?= json_encode($visit) ?>, event: "display" });
  navigator.sendBeacon(<?= json_encode(getenv('PAGEBANDIT_URL') . '/v1/convert') ?>, body);
})()</script>
