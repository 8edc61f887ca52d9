% Arithmetic as Python types it, and the floats at which a test on such arithmetic turns.

function y = as_literal(top, bottom, ~)
    y = top / bottom;
end

function y = float_floor(count, a, b, c, d)
    y = floor(count / (a / b) * (c / d));
end

function y = float_ceil(count, a, b, c, d)
    y = ceil(count / (a / b) * (c / d));
end

function [quotient, remainder] = floor_quotient(a, b)
    % As Python's // and %. Where a ./ b is rounded up to an integer, the exact remainder has the wrong sign.
    [a, b] = deal(a + zeros(1, class(b)), b + zeros(1, class(a)));
    quotient = floor(a ./ b);
    product = quotient .* b;
    [q_high, q_low] = split_digits(quotient);
    [b_high, b_low] = split_digits(b);
    lost = ((q_high .* b_high - product) + q_high .* b_low + q_low .* b_high) + q_low .* b_low;
    remainder = (a - product) - lost;
    is_over = sign(remainder) == -sign(b);
    [quotient, remainder] = deal(quotient - is_over, remainder + b .* is_over);
end

function remainder = floor_remainder(a, b)
    [~, remainder] = floor_quotient(a, b);
end

function [high, low] = split_digits(x)
    % Two halves whose products are exact.
    scaled = x * (2^ceil(log2(flintmax(class(x))) / 2) + 1);
    high = scaled - (scaled - x);
    low = x - high;
end

function y = next_float(x, direction)
    % Towards zero from a power of 2, the floats are twice as dense.
    near = x + direction * eps(x) / 2;
    y = choose_where(near == x | abs(near - x) > eps(x) / 2, x + direction * eps(x), near);
end

function direction = far_side(relation)
    % The side of a threshold on which a test is not what it is at the threshold.
    direction = 1 - 2 * any(strcmp(relation, {'<', '>='}));
end

function key = nudge_key(key, step, relation, bound)
    % The threshold with which step(u) compares with the bound as u does with it. The key is within two floats of it.
    tests = {@(u) ~(step(u) < bound), @(u) step(u) <= bound, @(u) ~(step(u) > bound), @(u) step(u) >= bound};
    is_like_key = tests{strcmp(relation, {'<', '<=', '>', '>='})};
    for attempt = 1:2
        further = next_float(key, far_side(relation));
        key = choose_where(is_like_key(further), further, key);
    end
    for attempt = 1:2
        key = choose_where(is_like_key(key), key, next_float(key, -far_side(relation)));
    end
end

function key = subtract_threshold(relation, bound, v)
    % For u - v. That is rounded to the bound from half its last place away, which may be many of the key's.
    key = v + bound;
    bound = cast(bound, class(key));
    key = nudge_key(key + (next_float(bound, far_side(relation)) - bound) / 2, @(u) u - v, relation, bound);
end

function key = multiply_threshold(relation, bound, factor)
    % No key is asked for where the factor is 0.
    key = nudge_key(bound .* (factor > 0) ./ (factor + (factor == 0)), @(u) u .* factor, relation, bound);
end

function key = divide_threshold(relation, bound, by)
    key = nudge_key(bound .* by, @(u) u ./ abs(by), relation, bound);
end

function key = square_threshold(relation, bound, root)
    bound = bound + 0 * root;
    key = nudge_key(sqrt(abs(bound)), @(u) u .* u, relation, bound);
end

function key = root_threshold(relation, bound, one)
    % For u * abs(u), so that a negative bound has one too.
    bound = bound .* one;
    key = nudge_key(sign(bound) .* sqrt(abs(bound)), @(u) u .* abs(u), relation, bound);
end
