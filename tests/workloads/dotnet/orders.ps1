# Sorts, filters, serializes and throws, until it is ended.
function Get-Price($item) { $item.Count * 3 + $item.Name.Length }

"ready"
$null = [Console]::In.ReadToEnd()
while ($true) {
    $items = 1..300 | ForEach-Object { [pscustomobject]@{ Name = "item$_"; Count = $_ % 17 } }
    $sum = 0
    foreach ($item in $items | Sort-Object Count | Where-Object Name -match '\d$') {
        $sum += Get-Price $item
    }
    $null = $items | ConvertTo-Json | ConvertFrom-Json
    try { throw "refused" } catch { $sum++ }
}
