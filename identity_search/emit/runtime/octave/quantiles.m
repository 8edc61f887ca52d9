% Medians, quantiles and the entries at some rank, with NumPy's interpolation. A NaN sorts last.

function y = axis_quantiles(x, axes, level, method, ~, kept)
    % Over the first few axes, of the entries that are kept.
    if nargin < 6
        kept = true(size(x));
    end
    shape = joint_size(size(x), size(kept));
    [x, lanes] = merged_axes(repeat_to(x, shape), axes);
    [x, kept] = deal(reshape(x, [size(x, 1), lanes]), reshape(repeat_to(kept, shape), [size(x, 1), lanes]));
    has_nan = sum(isnan(x) & kept, 1) > 0;
    x(~kept) = NaN;
    rising = pad_rows(sort(x, 1), 0, 1);
    y = interpolate(@(rank) rows_at(rising, rank), sum(kept, 1), has_nan, reshape(level, [1, size(level)]), method);
    y = reshape(y, size(y, 2:max(ndims(y), 3)));
end

function y = range_quantiles(x, start, count, level, method, ~)
    % Of the count rows from each start on, as far as they lie on the axis.
    stop = min(max(start + min(max(count, 0), size(x, 1)), 0), size(x, 1));
    start = min(max(start, 0), stop);
    nans = cumsum(pad_rows(double(isnan(x)), 1, 0), 1);
    select = @(rank) select_in_tree(pad_rows(x, 0, 1), start, stop, rank);
    y = interpolate(select, stop - start, rows_at(nans, stop) > rows_at(nans, start), level, method);
end

function y = band_quantiles(x, band, level, method, ties)
    y = range_quantiles(rows_at(x, band.order), band.low, band.high - band.low, level, method, ties);
end

function y = select_in_tree(x, start, stop, rank)
    % The ranks of x are split by one binary digit at a time, and each range follows the half that holds its entry.
    n = size(x, 1);
    held = rows_back((0:n - 1).', ranking_of(x));
    for digit = 2.^(nextpow2(n) - 1:-1:0)
        is_high = mod(floor(held / digit), 2);
        lower = cumsum(pad_rows(1 - is_high, 1, 0), 1);
        [low_start, low_stop, middle] = deal(rows_at(lower, start), rows_at(lower, stop), along(lower, 1, n + 1));
        passes = rank >= low_stop - low_start;
        rank = rank - passes .* (low_stop - low_start);
        start = low_start + passes .* (middle + start - 2 * low_start);
        stop = low_stop + passes .* (middle + stop - 2 * low_stop);
        held = rows_at(held, ranking_of(is_high));
    end
    y = rows_at(sort(x, 1), rows_at(held, min(start + rank, n - 1)));
end

function y = interpolate(select, count, has_nan, level, method)
    % select gives the entries at some ranks.
    last = max(count - 1, 0);
    place = min(max(double(level), 0), last);
    if ~strcmp(method, 'rank')
        if ~all(level(:) >= 0 & level(:) <= 1)
            error('fast:level', 'the level of a quantile must be from 0 to 1');
        end
        place = max(last .* double(level), last .* has_nan);
    end
    [lower, weight] = deal(floor(place), place - floor(place));
    switch method
        case 'higher'
            y = select(ceil(place));
        case 'nearest'
            y = select(lower + (weight > 0.5 | (weight == 0.5 & mod(lower, 2) == 1)));
        case {'lower', 'rank'}
            y = select(lower);
        case 'median'
            y = select(lower);
            y = choose_where(weight > 0, (y + select(ceil(place))) / 2, y);
        otherwise
            [below, above] = deal(select(lower), select(min(lower + 1, last)));
            if strcmp(method, 'midpoint')
                weight = (weight > 0) / 2;
            end
            y = choose_where(weight < 0.5, below + (above - below) .* weight, above - (above - below) .* (1 - weight));
    end
    y = choose_where(count > 0, y, NaN(1, class(y)));
end
